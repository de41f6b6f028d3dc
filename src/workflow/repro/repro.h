#pragma once

#include <optional>

#include "result/reproduction.h"
#include "workflow/repro/replay.h"

namespace evalbisect {

struct ReproOptions {
  int repeats = 1;
  bool until_reproduced = false;   // Stop repeating once the symptom has come back.
  std::optional<double> keep_for;  // Leave the stack up for this many seconds, or until a signal.
  std::optional<double> deadline;  // On the clock of now(). A launch under way is then interrupted.
};

// Throws InputError for what would stop the launch here, and executes nothing.
void check_replayable(const Replay& replay, const std::optional<Run>& original);

// Launches and compares with `original`, if there is one. After a signal it returns what it has. Throws
// InputError, before anything is launched.
Reproduction reproduce(const Replay& replay, const std::optional<Run>& original, const ReproOptions& options,
                       const Store& store);

// The same without executing anything: the commands, and the differences that are known without a launch.
Reproduction preview_reproduction(const Replay& replay, const std::optional<Run>& original);

// run_trial() for one evaluation, interrupted at the deadline.
Run launch_before(const Trial& trial, const Store& store, std::optional<double> deadline);

}  // namespace evalbisect
