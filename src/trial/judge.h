#pragma once

#include <optional>
#include <span>
#include <vector>

#include "result/baseline.h"
#include "stats/gate.h"
#include "trial/cell.h"

namespace evalbisect {

// An ungated run that scores less is no pass, and no baseline unless a person accepts it.
inline constexpr double kNextToNothing = 0.1;

// What is left of a baseline when none of its runs has readable answers.
struct LostBaseline {
  std::optional<double> accuracy;  // Nothing if the runs themselves are gone.
};

// What an evaluation is compared with.
struct Reference {
  std::optional<Baseline> baseline;
  int launch_budget = 1;      // The error rate is shared among this many launches.
  std::vector<Run> earlier;   // Those of them that have been made, and were inconclusive.
  std::vector<Run> controls;  // Runs of the same build in simpler layouts, whose fingerprints should agree.
  std::optional<LostBaseline> lost_baseline;
};

// Applies a floor and a baseline to one evaluation. The worse verdict wins.
class Judge {
 public:
  Judge(const GateRules& rules, const Reference& reference, const std::vector<int>& rows);

  // In send order. `answer` is null for a question that stayed unanswered.
  void add(int row, const Answer* answer);

  // A regression is certain enough that no more questions need be sent.
  bool decided() const;

  // Sets the outcome, the reason and the gate's record. The tally must be counted.
  void conclude(Run& run, std::span<const Answer> answers) const;

 private:
  std::pair<GateVerdict, std::string> against_floor(const Run& run) const;
  std::pair<GateVerdict, std::string> against_baseline(Run& run, std::span<const Answer> answers) const;

  std::pair<GateVerdict, std::string> against_lost_baseline(Run& run) const;

  const GateRules& rules_;
  const Reference& reference_;
  const std::vector<int>& rows_;
  GateSettings settings_;
  BaselineSummary summary_;
  std::optional<FloorGate> floor_;
  std::optional<BaselineGate> paired_;
};

// "1207 of 1319 right (0.915)"
std::string describe_score(const Tally& tally);

}  // namespace evalbisect
