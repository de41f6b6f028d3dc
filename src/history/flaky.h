#pragma once

#include <span>
#include <string>

#include "model/run.h"

namespace evalbisect {

// Why a cell counts as flaky, such as "failed 4 of its last 30 runs, ...", as `group` would judge it; empty
// if it does not. `runs` are the cell's, oldest first, less any failure that has a known cause. Needs no
// repository, since runs of one branch come in the order of their commits.
std::string flakiness(std::span<const Run* const> runs);

}  // namespace evalbisect
