#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace evalbisect {

// One launch's results by question index: right, wrong, or empty where no answer came.
using Marks = std::vector<std::optional<bool>>;

// Eight healthy scores of one production stack, 0.889 to 0.915, imply a launch noise of about 0.007.
inline constexpr double kDefaultTau = 0.008;

// What separate launches, with the same prompts and scorer, made of each question.
struct BaselineSummary {
  std::vector<int> passes;     // By question: the runs that got it right.
  std::vector<double> scores;  // By run: its accuracy.
  std::optional<double> tau;   // A configured launch noise; estimated from the scores if absent.
  std::vector<int> answered;   // By question: the runs that answered it. Empty means all of them.

  std::size_t questions() const { return passes.size(); }
  int runs() const { return static_cast<int>(scores.size()); }
  int runs_answering(std::size_t question) const { return answered.empty() ? runs() : answered[question]; }
};

// Runs may differ in length; a run with no answer at all is left out.
BaselineSummary summarise_runs(std::span<const Marks> runs, std::optional<double> tau = std::nullopt);

// The mean pass rate of the questions that some run answered; 0 if there are none.
double baseline_accuracy(const BaselineSummary& baseline);

// The share of questions on which two healthy runs differ; 0.04 until there are two runs to compare.
double disagreement(const BaselineSummary& baseline);

// Tau: the standard deviation of an accuracy shift common to a whole launch. The estimate is shrunk toward
// kDefaultTau, since runs that repeat exactly say nothing of what a harmless numerical change will do.
double launch_noise(const BaselineSummary& baseline);

// The standard deviation of the difference between two healthy runs' scores, when their answers are unknown.
double score_difference_noise(int questions);

}  // namespace evalbisect
