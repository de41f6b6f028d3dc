#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/findings/comparison.h"
#include "model/run.h"

namespace evalbisect {

enum class ReproVerdict {
  kReproduced,     // The recorded symptom came back, or a recorded pass passed again.
  kNotReproduced,  // Every launch that had a verdict passed.
  kOtherSymptom,
  kNoVerdict,
};

constexpr auto names(ReproVerdict /*tag*/) {
  return std::to_array<std::string_view>({"reproduced", "not_reproduced", "other_symptom", "no_verdict"});
}

// What `repro` finds.
struct Reproduction {
  std::optional<Run> original;  // None for a pasted command.
  std::vector<Run> runs;        // One for each repeat. None if nothing was launched.
  size_t shown = 0;             // The run that stands for them: the first with the symptom, else the worst.
  ReproVerdict verdict = ReproVerdict::kNoVerdict;
  int came_back = 0, measured = 0;  // Of the repeats that had a verdict.
  std::pair<double, double> rate_interval{0, 1};
  bool other_code = false;              // Another commit, image or patch was asked for.
  std::vector<Difference> differences;  // Between the recorded run's machine and commands, and these.
  std::string commands;                 // If nothing was launched, what would be.
  std::vector<std::string> notes;
};

}  // namespace evalbisect
