#include "check/scoring/grader.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "check/scoring/scoring.h"

namespace evalbisect {
namespace {

Strings asked_questions(const Exam& exam) {
  Strings questions;
  // Also those that a limit leaves out, since other clients may be asking them.
  for (const Question& question :
       exam.dataset().rows |
           std::views::take(std::max<size_t>(2000, exam.rows().empty() ? 0 : exam.rows().back() + 1)))
    questions.push_back(question.with_choices());
  return questions;
}

Strings answered_questions(std::span<const Answer> answers) {
  Strings questions;
  for (const Answer& answer : answers) questions.push_back(answer.question);
  return questions;
}

// As the server was given them.
Strings stop_words_of(const ProtocolSettings& protocol) {
  const auto extra = protocol.extra_body.values();
  return extra.contains("stop") ? extra.at("stop") : protocol.stop;
}

std::vector<PositionBand> position_bands(std::span<const Answer> answers) {
  const int span = std::ranges::max(answers, {}, &Answer::position).position + 1;
  const int count = std::clamp(span / 20, 1, 6);
  std::vector<PositionBand> bands;
  bands.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    bands.push_back({static_cast<int>(i * span / count), static_cast<int>((i + 1) * span / count) - 1});
  }
  for (const Answer& answer : answers) {
    PositionBand& band = *std::ranges::lower_bound(bands, answer.position, {}, &PositionBand::last);
    ++band.answered;
    band.correct += answer.correct ? 1 : 0;
  }
  return bands;
}

std::vector<NeedleScore> needle_scores(std::span<const Answer> answers) {
  std::map<std::pair<int, int>, NeedleScore> by_place;
  for (const Answer& answer : answers) {
    if (answer.length == 0) continue;
    NeedleScore& score = by_place[{answer.length, answer.depth}];
    score = {answer.length, answer.depth, score.answered + 1, score.correct + (answer.correct ? 1 : 0)};
  }
  const auto scores = by_place | std::views::values;
  return {scores.begin(), scores.end()};
}

// Cochran and Armitage's test for a trend, at a one-sided level of 1 in 10,000.
bool declines_with_position(std::span<const Answer> answers, double accuracy) {
  double mean = 0;
  for (const Answer& answer : answers) mean += answer.position / static_cast<double>(answers.size());
  double slope = 0;
  double spread = 0;
  for (const Answer& answer : answers) {
    slope += answer.correct ? answer.position - mean : 0;
    spread += (answer.position - mean) * (answer.position - mean);
  }
  return accuracy > 0 && accuracy < 1 && slope < -3.72 * std::sqrt(accuracy * (1 - accuracy) * spread);
}

}  // namespace

Grader::Grader(const Exam& exam, const std::string& metric)
    : metric_(metric),
      metrics_(metrics_beside(metric, exam.settings().definition().metrics)),
      losses_(asked_questions(exam), stop_words_of(exam.protocol())) {}

Grader::Grader(const Run& stored, std::span<const Answer> answers, const std::string& metric)
    : metric_(metric),
      metrics_(metrics_beside(metric, find_protocol(stored.protocol.protocol).metrics)),
      losses_(answered_questions(answers), stop_words_of(stored.protocol)) {}

void Grader::grade(Answer& answer) {
  answer.metrics.clear();
  for (const std::string& metric : metrics_) {
    const Score score = score_reply(metric, answer.reply.text, answer.gold, answer.question);
    answer.metrics[metric] = score.correct;
    if (metric != metric_) continue;
    answer.correct = score.correct;
    answer.extracted = score.extracted.value_or("");
  }
  answer.loss =
      answer.correct ? std::nullopt : std::optional(losses_.classify(answer, is_number_metric(metric_)));
  answer.flaw = answer.correct ? losses_.flaw(answer.reply) : std::nullopt;
}

void count_answers(Tally& tally, std::span<const Answer> answers) {
  tally = {.planned = tally.planned,
           .answered = static_cast<int>(answers.size()),
           .failed_requests = tally.failed_requests,
           .retries = tally.retries,
           .metric = tally.metric,
           .passes = tally.passes};
  if (answers.empty()) return;
  for (const Answer& answer : answers) {
    tally.correct += answer.correct ? 1 : 0;
    for (const auto& [metric, correct] : answer.metrics) tally.metrics[metric] += correct ? 1 : 0;
    if (answer.loss) ++tally.losses[name_of(*answer.loss)];
    if (answer.flaw) ++tally.flaws[name_of(*answer.flaw)];
    tally.out_of_context += answer.loss == Loss::kOutOfBudget && answer.reply.tokens_to_spare ? 1 : 0;
    tally.peak_in_flight = std::max(tally.peak_in_flight, answer.in_flight);
    tally.longest_prompt = std::max(tally.longest_prompt, answer.reply.prompt_tokens);
  }
  for (auto& [metric, value] : tally.metrics) value /= tally.answered;
  tally.accuracy = static_cast<double>(tally.correct) / tally.answered;
  if (!answers[0].id.empty()) return;  // A test command does not say in which order it asked.
  tally.by_length_and_depth = needle_scores(answers);
  tally.by_position = position_bands(answers);
  tally.declines = declines_with_position(answers, *tally.accuracy);
}

}  // namespace evalbisect
