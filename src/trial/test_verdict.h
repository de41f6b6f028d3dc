#pragma once

#include "runner/supervision/supervised.h"
#include "store/run_folder.h"
#include "trial/launcher.h"

namespace evalbisect {

struct TestEnding {
  std::optional<Ending> ending;  // Nothing if its time ran out.
  std::string output;            // The end of its log.
};

// Stores what a test command wrote into `results`, and sets the run's outcome. Throws std::runtime_error if
// the command never began to test.
void judge_test_command(const Evaluation& evaluation, const TestEnding& end, const fs::path& results,
                        RunWriter& writer, Run& run);

}  // namespace evalbisect
