#pragma once

#include <optional>
#include <span>
#include <vector>

#include "eval/exam.h"
#include "result/baseline.h"
#include "result/run.h"
#include "stats/baseline.h"

namespace evalbisect {

// Throws InputError, naming the settings that differ, unless a run used this protocol.
void require_same_protocol(const Run& run, const Json& protocol, const std::string& protocol_key);

// Reads the runs' answers and scores them by `metric`. Throws InputError for a run of another protocol, one
// that did not finish its questions, or one that shares no question with the exam.
Baseline make_baseline(std::span<const Run> runs, const Exam& exam, const std::string& metric);

// What a stored run was judged against, if anything.
std::optional<Baseline> load_baseline(const Run& run);

// Marks for the gates, indexed like `rows`.
Marks marks_of(const BaselineRun& run, const std::vector<int>& rows);
Marks marks_of(std::span<const Answer> answers, const std::vector<int>& rows);
BaselineSummary summarise_baseline(const Baseline& baseline, const std::vector<int>& rows,
                                   std::optional<double> tau);

}  // namespace evalbisect
