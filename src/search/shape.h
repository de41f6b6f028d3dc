#pragma once

#include "search/state.h"

// The posterior supposes one step down. Scores that lie between the two ends' speak of two steps, or of a
// slide.
namespace evalbisect {

struct DropShape {
  std::map<std::size_t, double> curve;  // Accuracy by commit, on the whole evaluation's scale.
  double drop = 0;                      // From the good end to the bad one.
  bool several = false;                 // More likely than not, it is no single step.

  // At most one of these.
  std::optional<BisectProbe> probe;  // It takes this launch to tell.
  std::optional<std::size_t> split;  // A commit with a drop on either side.
  std::optional<double> gradual;     // The chance that it is a slide, once that is sure enough.
};

DropShape judge_shape(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                      const BisectState& state);

}  // namespace evalbisect
