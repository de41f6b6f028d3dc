#pragma once

#include <optional>

#include "model/findings/narrowing.h"
#include "trial/launcher.h"

namespace evalbisect {

// How a narrowing search tells the fault from its absence. It starts as the recipe's gate, and once the ends
// have shown the symptom it asks only what that symptom needs. Launches and writes nothing.
class NarrowCriteria {
 public:
  NarrowCriteria(bool fix, std::optional<Baseline> baseline) : fix_(fix), baseline_(std::move(baseline)) {}

  const std::optional<Run>& symptom() const { return symptom_; }
  void set_symptom(const Run& bad) { symptom_ = bad; }

  // A drop that is no collapse, or no fault yet, is best measured against the good end's own answers.
  bool wants_baseline() const;

  // Takes the good end's run as the baseline, if that tells it from the bad end's. Returns the latter, judged
  // against it.
  Run compare_ends(const Experiment& good_cell, const Run& good, const Experiment& bad_cell, Run bad);

  // The two ends differ only in which side of the floor they fall on, and noise could explain that.
  bool near_the_floor() const { return near_the_floor_; }

  Evaluation evaluation_of(Experiment cell) const;
  SetReading reading_of(const Run& run) const;

 private:
  std::optional<double> collapse_floor() const;

  bool fix_;
  std::optional<Baseline> baseline_;
  std::optional<Run> symptom_;
  bool own_baseline_ = false, near_the_floor_ = false;
};

}  // namespace evalbisect
