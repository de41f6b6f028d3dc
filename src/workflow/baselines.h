#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "eval/exam.h"
#include "store/baseline_decisions.h"
#include "trial/judge.h"

namespace evalbisect {

// With five, the gate has nearly all the power that it can get.
inline constexpr size_t kBaselineRuns = 5;

// Why a run may not start a baseline unless a person accepts it. Empty if it may.
std::string unfit_as_baseline(const Run& run);

// Warns if not.
bool has_whole_answers(const Run& run);

// Chooses from the runs of one series, oldest first. The baseline is the *first* few sound runs and does not
// roll, since a rolling one follows a slow slide down. It starts afresh only on a person's decision or a
// clear improvement. A member that is not `whole` stays, since it sets the level, but takes no place.
std::vector<Run> choose_baseline(std::span<const Run> history,
                                 const std::optional<BaselineDecision>& decision,
                                 const std::function<bool(const Run&)>& whole);

struct BaselineRuns {
  std::vector<Run> runs;
  bool missing = false;  // Some that were named are not in the store.
};

// The same from a store.
BaselineRuns stored_baseline(const Store& store, const std::string& series);

// What to judge against: the runs whose answers are whole, else what is left of the others. Throws as
// make_baseline() does.
Reference reference_of(const BaselineRuns& baseline, const Exam& exam, const std::string& metric);

// Records a decision for each series among the runs. Throws InputError.
void decide_baseline(const Store& store, BaselineDecision::Kind kind, std::span<const Run> runs);

}  // namespace evalbisect
