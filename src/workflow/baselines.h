#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/baseline_decisions.h"

namespace evalbisect {

// With five, the gate has nearly all the power that it can get.
inline constexpr size_t kBaselineRuns = 5;

// Why a run may not start a baseline unless a person accepts it. Empty if it may.
std::string unfit_as_baseline(const Run& run);

// Chooses from the runs of one series, oldest first. The baseline is the *first* few sound runs and does not
// roll, since a rolling one follows a slow slide down. It starts afresh only on a person's decision or a
// clear improvement.
std::vector<Run> choose_baseline(std::span<const Run> history,
                                 const std::optional<BaselineDecision>& decision);

// The same from a store. Throws InputError if a pinned run is missing.
std::vector<Run> stored_baseline(const Store& store, const std::string& series);

// Records a decision for each series among the runs. Throws InputError.
void decide_baseline(const Store& store, BaselineDecision::Kind kind, std::span<const Run> runs);

}  // namespace evalbisect
