#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "stats/noise.h"

namespace evalbisect {

// One launch's results by question index: right, wrong, or empty where no answer came.
using Marks = std::vector<std::optional<bool>>;

// Eight healthy scores of one production stack, 0.889 to 0.915, imply a launch noise of about 0.007.
inline constexpr double kDefaultTau = 0.008;

// The share of questions on which two healthy runs differ, where nothing is known of it.
inline constexpr double kUsualDisagreement = 0.04;

// What separate launches, with the same prompts and scorer, made of each question.
struct BaselineSummary {
  std::vector<int> passes;     // By question: the runs that got it right.
  std::vector<double> scores;  // By run: its accuracy.
  std::optional<double> tau;   // A configured launch noise; estimated from the scores if absent.
  std::vector<int> answered;   // By question: the runs that answered it. Empty means all of them.
  LaunchNoise noise;           // As learned from a store. May be empty.
  int later_runs = 0;          // Sound runs known only by their scores.
  double correction = 0;       // What they add to the mean score.

  std::size_t questions() const { return passes.size(); }
  int runs() const { return static_cast<int>(scores.size()); }
  int runs_answering(std::size_t question) const { return answered.empty() ? runs() : answered[question]; }
};

// Runs may differ in length; a run with no answer at all is left out.
BaselineSummary summarise_runs(std::span<const Marks> runs, std::optional<double> tau = std::nullopt);

// The mean pass rate of the questions that some run answered; 0 if there are none.
double baseline_accuracy(const BaselineSummary& baseline);

// The share of questions on which two healthy runs differ; the usual one until there are two runs to compare.
double disagreement(const BaselineSummary& baseline);

// The same, with one more run among them.
double disagreement_with(BaselineSummary baseline, const Marks& run);

// The variance of one score that flips of single questions explain.
double sampling_variance(double disagreement, std::size_t questions);

// What the gate allows for: the learned noise, unless tau is configured or nothing was learned.
LaunchNoise noise_of(const BaselineSummary& baseline);

// Between the baseline's level and the mean of some launches.
LaunchNoise shift_from(const BaselineSummary& baseline, int launches);

// Tau as one number, from these runs alone. The estimate is shrunk toward
// kDefaultTau, since runs that repeat exactly say nothing of what a harmless numerical change will do.
double launch_noise(const BaselineSummary& baseline);

// The standard deviation of the difference between two healthy runs' scores, when their answers are unknown.
double score_difference_noise(int questions);

}  // namespace evalbisect
