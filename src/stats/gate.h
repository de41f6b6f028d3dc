#pragma once

// Tells an accuracy drop from noise. Both gates take answers in the order in which the questions were sent,
// which must be random: completion order is biased, because long answers finish last. They can fail a launch
// early but never pass it early, since some faults appear only late in a run.

#include <array>
#include <cstddef>
#include <span>

#include "stats/answers.h"

namespace evalbisect {

// From best to worst, so that std::max combines two gates.
enum class GateVerdict { pass, inconclusive, regression };

struct GateSettings {
  double alpha = 0.01;    // How often a healthy build may be called a regression, over all its launches.
  double margin = 0.04;   // A pass excludes a drop of this size.
  int launch_budget = 1;  // The most launches that one build may get; alpha is shared among them.
};

struct GateResult {
  GateVerdict verdict = GateVerdict::inconclusive;
  bool stopped_early = false;  // A regression that was certain before the last answer.
  std::size_t compared = 0;    // Questions that both sides answered; the figures below cover these.
  double expected = 0;         // The baseline's accuracy.
  double drop = 0;             // The baseline's accuracy minus the candidate's.
  double upper_bound = 0;      // On the drop, at 95%.
  double p = 1;                // The chance that a healthy build looks at least this bad.
  double tau = 0;              // The typical launch noise that was allowed for.
  double band_low = 0;         // noise_band(), for a chart.
  double band_high = 0;
};

// The scores between which one healthy launch falls, but for a chance of about alpha on either side.
struct NoiseBand {
  double low = 0;
  double high = 0;
};
NoiseBand noise_band(const BaselineSummary& baseline, double alpha = GateSettings{}.alpha);

// Compares one launch with a baseline, question by question. Questions that the baseline lacks are ignored.
class BaselineGate {
 public:
  // `launch` counts from 0 within settings.launch_budget, and selects this launch's share of alpha.
  explicit BaselineGate(BaselineSummary baseline, GateSettings settings = {}, int launch = 0);

  // Each question at most once. Calls after stopped() change nothing.
  void add(std::size_t question, bool correct);
  // A question that stays unanswered, within the allowance. It is left out on both sides.
  void skip(std::size_t question);

  // True once the regression is certain enough to send no more questions.
  bool stopped() const;
  // Whether it would be after these further answers.
  bool would_stop(std::span<const SentAnswer> answers) const;
  // An e-value: a healthy launch ever reaches x with a probability of at most 1/x.
  double evidence() const;
  // Inconclusive, unless stopped(), while a question of the baseline has been neither added nor skipped.
  GateResult result() const;

 private:
  using Wealth = std::array<double, 4>;
  void bet(Wealth& wealth, SentAnswer answer) const;
  bool suffices(const Wealth& wealth) const;

  BaselineSummary baseline_;
  GateSettings settings_;
  int launch_;
  double rare_shift_;  // One launch's, of which the bets take no advantage.
  Wealth wealth_{1, 1, 1, 1};
  Marks marks_;
  std::size_t seen_ = 0;
};

// Holds one launch of `questions` questions to a minimum accuracy. A tie passes. Answers that meet the
// floor are stopped with a probability of at most alpha / 10.
class FloorGate {
 public:
  FloorGate(double floor, std::size_t questions, double alpha = GateSettings{}.alpha);

  // Calls after stopped(), or after the last question, change nothing.
  void add(bool correct);
  // A forgiven unanswered question: the floor then applies to the others.
  void skip();

  bool stopped() const { return stopped_; }
  bool would_stop(std::span<const SentAnswer> answers) const;
  double evidence() const;
  GateVerdict verdict() const;
  // The right answers that the floor asks for, of the questions not skipped.
  std::size_t required() const;

 private:
  double floor_;
  double alpha_;
  std::size_t questions_;
  std::size_t right_ = 0;  // Includes the skipped, which keeps the early stop on the safe side.
  std::size_t wrong_ = 0;
  std::size_t skipped_ = 0;
  bool stopped_ = false;
  std::array<double, 4> wealth_{1, 1, 1, 1};
};

struct RelaunchDecision {
  GateResult result;          // Of all the launches pooled. Final unless launch_again is set.
  bool launch_again = false;  // The verdict is then inconclusive.
};

// Judges the launches of one build so far, oldest first. Call it after each launch that ran to its end; a
// launch whose BaselineGate stopped is a regression already. While the budget lasts it asks for another
// launch if a drop of the margin is not excluded, or if a smaller drop looks likely. With a budget of 1 the
// result is BaselineGate's.
RelaunchDecision judge_launches(const BaselineSummary& baseline, std::span<const Marks> launches,
                                const GateSettings& settings);

// The share of a night's `alpha` that one of its `cells` may spend, given the others' p-values so far. It is
// an equal share, and one more for each cell that shows a drop too: the step-up rule of Benjamini and
// Hochberg, which keeps to alpha on a healthy night even where cells share their noise.
double share_of_night(std::size_t cells, std::vector<double> others, double alpha);

}  // namespace evalbisect
