#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "stats/posterior.h"

namespace evalbisect {

// A launch's score on some of the baseline's questions.
struct ScoreTally {
  double questions = 0;
  double right = 0;
  double expected = 0;  // The right answers that the baseline averages on the same questions.
};

struct ScoreNoise {
  double accuracy = 0;      // The baseline's.
  double questions = 0;     // How many of its questions a launch can be compared on.
  double runs = 1;          // Baseline runs per question.
  double disagreement = 0;  // The share of questions on which two healthy launches differ.
  double tau = 0;
};

// The likelihood of a score under each "effect": a share of right answers lost, the baseline's own error, and
// a factor on the noise. The last two are unknowns too, so that a lucky baseline or a noisy engine is learned
// from the launches instead of being read as a small fault in all of them.
class DropModel {
 public:
  // Considers only losses that stand out from the noise of one launch.
  explicit DropModel(const ScoreNoise& noise);

  // By effect. Empty if not even a collapse would show.
  const std::vector<double>& prior() const { return prior_; }
  // By effect, as in CulpritPrior. A small loss comes from arithmetic, which repeats; races wreck a whole
  // launch.
  std::vector<double> flakiness() const;
  // With probability `fluke`, a launch's score says nothing of its commit: a bad node, say.
  LaunchLikelihood likelihood(const ScoreTally& tally, double fluke) const;
  LaunchForecast forecast() const;

  // For fitting other shapes than one step. `error` is in deviations, and `scale` is a factor on the noise.
  double density(const ScoreTally& tally, double loss, double error, double scale) const;
  double deviation_of(const ScoreTally& tally, double loss) const;  // Of its share of right answers.
  double accuracy() const { return noise_.accuracy; }

  // The drop in accuracy to expect, given a probability for each effect.
  double mean_drop(std::span<const double> effects) const;
  // The least drop considered; prior() must not be empty.
  double smallest_drop() const { return noise_.accuracy * losses_.front(); }
  // The standard deviation of a healthy score over all the questions.
  double deviation() const;

 private:
  struct Level {
    double error = 0;  // How far the baseline lies above the truth.
    double scale = 1;
  };
  struct Spread {
    double mean = 0;
    double variance = 0;
  };
  Spread spread(const ScoreTally& tally, const Level& level, double loss, double blur = 0.12) const;

  ScoreNoise noise_;
  std::vector<double> losses_;
  std::vector<Level> levels_;
  std::vector<double> prior_;  // Entry level * losses + loss.
};

}  // namespace evalbisect
