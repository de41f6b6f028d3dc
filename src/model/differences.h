#pragma once

#include <vector>

#include "model/findings/comparison.h"

namespace evalbisect {

// Every difference in what ran, grouped by kind. Needs whole runs, as load_run() gives them.
//
// What each launch is given anew is no difference: free ports, and the scratch, checkout and cache folders.
// Neither is the order of flags. Where a run ended before its commands were known, the recipes are compared
// instead, and what it never found out about its machine is left out.
std::vector<Difference> run_differences(const Run& before, const Run& after);

// The same for a run and its replay, less what replaying itself changes.
std::vector<Difference> replay_differences(const Run& original, const Run& replay);

}  // namespace evalbisect
