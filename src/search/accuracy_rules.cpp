#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "search/accuracy.h"
#include "stats/paired.h"

namespace evalbisect {
namespace {

constexpr std::size_t kFewestOfAnEnd = 32;  // Answers past the onset.

// How many standard deviations `answers` lie below `level`, as a sample of an evaluation of `questions`.
double shortfall(std::span<const SentAnswer> answers, double level, std::size_t questions) {
  const auto count = static_cast<double>(answers.size());
  const double unseen = std::max(0.0, 1 - count / static_cast<double>(questions));
  const double per_answer = std::max(level * (1 - level), 0.05) * unseen + 0.02;
  return (level - share_right(answers)) / std::sqrt(per_answer / count + kDefaultTau * kDefaultTau);
}

}  // namespace

bool GoodEndExpectation::missed_by(std::span<const SentAnswer> answers) const {
  if (floor && shortfall(answers, *floor, questions) >= 4) return true;
  if (stored.runs() == 0) return false;
  const Marks marks = marks_by_question(answers);
  return paired_test(stored, summarise_runs({&marks, 1}), launch_noise(stored)).p <= 0.001;
}

ScoreTally AccuracyReference::tally(std::span<const SentAnswer> answers) const {
  const std::size_t own_onset = start > 0 ? late_onset(answers) : 0;
  const std::size_t from = std::min(own_onset > 0 ? std::min(own_onset, start) : start, answers.size());
  ScoreTally result;
  for (const SentAnswer& answer : answers.subspan(from)) {
    const int runs = answer.question < baseline.questions() ? baseline.runs_answering(answer.question) : 0;
    if (runs == 0) continue;
    ++result.questions;
    result.right += answer.correct ? 1 : 0;
    result.expected += static_cast<double>(baseline.passes[answer.question]) / runs;
  }
  return result;
}

ProbeStopper::Rule bad_end_rule(const AccuracyReference& reference) {
  const GoodEndExpectation& known = reference.expectation;
  // With nothing known, a run counts as broken when it is surely under 0.3. If the model is just that weak,
  // the price is one more launch of the bad end.
  const double level = known.stored.runs() > 0 ? baseline_accuracy(known.stored) : known.floor.value_or(0);
  return [level, questions = known.questions](std::span<const SentAnswer> answers) {
    const std::size_t onset = late_onset(answers);
    const auto counted = answers.subspan(onset);
    if (counted.size() < kFewestOfAnEnd) return false;
    if (onset > 0) return shortfall(counted, share_right(answers.first(onset)), questions) >= 5;
    return level > 0 ? shortfall(counted, level, questions) >= 5 : shortfall(counted, 0.3, questions) >= 3;
  };
}

ProbeStopper::Rule good_end_rule(const AccuracyReference& reference) {
  return [reference](std::span<const SentAnswer> answers) {
    if (answers.size() < reference.start + kFewestOfAnEnd) return false;
    if (reference.expectation.missed_by(answers)) return true;
    const double tau = launch_noise(reference.expectation.stored);
    const AnswerFlips seen = count_flips(reference.bad_end, answers);
    if (-seen.z(tau) < 3) return false;
    // The bad end may have stopped sooner; what it showed is scaled to the length of this run.
    const double scale = static_cast<double>(answers.size() - reference.start) / seen.common;
    const AnswerFlips projected{
        .common = seen.common * scale, .lost = seen.lost * scale, .gained = seen.gained * scale};
    return -projected.z(tau) >= 5;
  };
}

ProbeStopper::Rule probe_rule(const AccuracyReference& reference, std::vector<double> effects,
                              double decisive) {
  return [reference, decisive, effects = std::move(effects)](std::span<const SentAnswer> answers) {
    const ScoreTally tally = reference.tally(answers);
    if (tally.questions < 16) return false;
    const LaunchLikelihood likelihood = reference.model.likelihood(tally, 0);
    const double odds = std::inner_product(effects.begin(), effects.end(), likelihood.faulty.begin(), 0.0) /
                        std::inner_product(effects.begin(), effects.end(), likelihood.clean.begin(), 0.0);
    return odds >= decisive || odds <= 1 / decisive;
  };
}

}  // namespace evalbisect
