#pragma once

#include "check/request_loop.h"
#include "recipe/plan/plan.h"
#include "store/run_folder.h"
#include "trial/launcher.h"

// A recipe's `eval.command`. It runs on this machine, as the built-in client does.
namespace evalbisect {

// Why it could not start, as far as that shows without a launch; else empty.
std::string test_command_obstacle(const Experiment& experiment, const Variables& variables);

// A hash of the scripts that it names and the Python files in its folder, so that no run stands in for one of
// an edited test.
std::string hash_test_scripts(const Experiment& experiment, const Variables& variables);

// Runs it to its end, makes sure that the servers still work, stores its results, and sets the run's outcome.
// Throws Stalled, Interrupted, std::runtime_error if it cannot start, and whatever `servers` throws.
void run_test_command(const Evaluation& evaluation, const Endpoint& endpoint, const Variables& variables,
                      ServerWatch& servers, RunWriter& writer, Run& run);

}  // namespace evalbisect
