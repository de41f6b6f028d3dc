#pragma once

#include <optional>
#include <span>
#include <vector>

#include "model/baseline.h"
#include "model/run.h"
#include "stats/gate.h"

namespace evalbisect {

// An ungated run that scores less is no pass, and no baseline unless a person accepts it.
inline constexpr double kNextToNothing = 0.1;

// A score that is beyond doubt this much too low is "far below".
inline constexpr double kFarBelow = 0.1;

// Applies a floor and a baseline to one evaluation. The worse verdict wins.
class Judge {
 public:
  Judge(const Gate& rules, const Reference& reference, const std::vector<int>& rows);

  // In send order. `correct` is empty for a question that stayed unanswered.
  void add(int row, std::optional<bool> correct);

  // Adds these, whose `question` is the row, only if decided() then holds, and says whether it did.
  bool add_if_decisive(std::vector<SentAnswer> answers);

  // A regression is certain enough that no more questions need be sent.
  bool decided() const;

  // Sets the outcome, the reason and the gate's record. The tally must be counted.
  void conclude(Run& run, std::span<const Answer> answers) const;

 private:
  size_t index_of(size_t row) const;

  std::pair<GateVerdict, std::string> against_floor(const Run& run, std::span<const Answer> answers,
                                                    bool fails_anyway) const;
  std::pair<GateVerdict, std::string> against_baseline(Run& run, std::span<const Answer> answers) const;

  std::pair<GateVerdict, std::string> against_lost_baseline(Run& run) const;

  const Gate& rules_;
  const Reference& reference_;
  const std::vector<int>& rows_;
  GateSettings settings_;
  std::optional<double> least_accuracy_;
  BaselineSummary summary_;
  std::optional<FloorGate> floor_;
  std::optional<BaselineGate> paired_;
};

// "1207 of 1319 right (0.915)"
std::string describe_score(const Tally& tally);

// Marks for the gates, indexed like `rows`.
Marks marks_of(const BaselineRun& run, const std::vector<int>& rows);
Marks marks_of(std::span<const Answer> answers, const std::vector<int>& rows);

// Records how far a run's fingerprint lies from the reference's.
void record_drift(const Fingerprint& fingerprint, const Reference& reference, Run& run);

// After the run is judged: drift fails it under `gate.fingerprint`, and is otherwise a warning.
void apply_drift(const Gate& gate, Run& run);
std::string drift_as_reason(const Drift& drift);

}  // namespace evalbisect
