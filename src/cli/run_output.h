#pragma once

#include "cli/output.h"
#include "store/store.h"

namespace evalbisect {

// Prints one run, and gives its exit code.
int print_run(const Run& run, const Output& output);

// The runs that --baseline names; each value may list several, with commas.
std::vector<Run> find_runs(const Store& store, const Strings& references);

}  // namespace evalbisect
