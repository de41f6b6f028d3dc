#include "stats/answers.h"

#include <algorithm>
#include <cmath>

namespace evalbisect {
namespace {

double best_log_likelihood(double right, double count) {
  const auto term = [count](double part) { return part > 0 ? part * std::log(part / count) : 0; };
  return term(right) + term(count - right);
}

}  // namespace

Marks marks_by_question(std::span<const SentAnswer> answers) {
  if (answers.empty()) return {};
  Marks marks(std::ranges::max(answers, {}, &SentAnswer::question).question + 1);
  for (const SentAnswer& answer : answers) marks[answer.question] = answer.correct;
  return marks;
}

double share_right(std::span<const SentAnswer> answers) {
  double right = 0;
  for (const SentAnswer& answer : answers) right += answer.correct ? 1 : 0;
  return answers.empty() ? 0 : right / static_cast<double>(answers.size());
}

std::size_t late_onset(std::span<const SentAnswer> answers) {
  constexpr double kMargin = 8;  // In nats, beyond the price of choosing among all positions.
  const double accuracy = share_right(answers);
  std::size_t onset = 0;
  double surplus = 0;
  double peak = 0;
  for (std::size_t position = 0; position + 1 < answers.size(); ++position) {
    surplus += (answers[position].correct ? 1 : 0) - accuracy;
    if (surplus > peak) {
      peak = surplus;
      onset = position + 1;
    }
  }
  if (onset == 0) return 0;
  const auto count = static_cast<double>(answers.size());
  const auto before = static_cast<double>(onset);
  const double right = std::round(accuracy * count);
  const double right_before = std::round(peak + accuracy * before);
  const double gain = best_log_likelihood(right_before, before) +
                      best_log_likelihood(right - right_before, count - before) -
                      best_log_likelihood(right, count);
  return gain >= std::log(count) + kMargin ? onset : 0;
}

double AnswerFlips::z(double tau) const {
  if (lost + gained == 0) return 0;
  return (lost - gained) / std::sqrt(lost + gained + 2 * common * common * tau * tau);
}

AnswerFlips count_flips(const Marks& before, std::span<const SentAnswer> after) {
  AnswerFlips flips;
  for (const SentAnswer& answer : after) {
    if (answer.question >= before.size() || !before[answer.question].has_value()) continue;
    ++flips.common;
    if (*before[answer.question]) {
      ++(answer.correct ? flips.kept : flips.lost);
    } else if (answer.correct) {
      ++flips.gained;
    }
  }
  return flips;
}

}  // namespace evalbisect
