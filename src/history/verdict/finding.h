#pragma once

#include <optional>
#include <string>

#include "history/verdict/timeline.h"
#include "model/findings/grouping.h"

namespace evalbisect {

// A step between two positions on the branch.
struct PlacedStep {
  bool breaks = false;
  int before = 0, after = 0, earliest = 0, latest = 0;
  double chance = 1;
};

// What a series of marks shows.
struct SeriesFinding {
  HistoryVerdict verdict = HistoryVerdict::kUnclear;
  std::string reason, runner_check, image_check;
  Strings notes;
  std::optional<double> chance;
  std::vector<PlacedStep> steps;  // The last may be a guess, if the verdict is unclear.
  bool needs_crossed_runs = false;
  // The two sides of the last step, or the jobs off and on the runner or image at fault.
  MarkedResults good, bad;
};

// `bad` says what a bad mark did, in the past tense: "failed".
SeriesFinding examine_marks(MarkedResults marks, const TextTable& texts, std::string_view bad);

}  // namespace evalbisect
