#pragma once

#include <string>

#include "model/findings/comparison.h"

// Stored runs side by side. Nothing here needs a server or writes to a run's folder.
namespace evalbisect {

// Both runs are scored by `metric`, or if it is empty by the one that `after` used. A run with no answers
// compares by what ran alone. Throws InputError if the protocols differ.
Comparison compare_runs(Run before, Run after, const std::string& metric);

// A run as it was scored, against today's scoring of the same replies by `metric` (if empty, the run's own).
// Only the tally differs: the verdict is not judged again. Throws InputError if the run has no answers.
Comparison rescore_run(const Run& run, const std::string& metric);

}  // namespace evalbisect
