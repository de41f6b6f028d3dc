#pragma once

#include "check/request_loop.h"
#include "recipe/plan/variables.h"
#include "store/run_folder.h"
#include "trial/launcher.h"

namespace evalbisect {

// The record of a run that has not started, with the order of its questions drawn.
Run new_run(const Experiment& experiment, const std::string& origin);

// The stack that an evaluation is made of.
struct Subject {
  Endpoint endpoint;
  ServerWatch& servers;
  const Variables& variables;  // For a test command.
};

// Asks or tests, grades, stores and judges, and sets the run's outcome. With `already_warm`, the same prompts
// have just been sent. The tally is kept up to date even if it throws, which it does when `servers` does,
// when interrupted, and when the store cannot be written.
void evaluate(const Evaluation& evaluation, const Subject& subject, bool already_warm, RunWriter& writer,
              Run& run);

}  // namespace evalbisect
