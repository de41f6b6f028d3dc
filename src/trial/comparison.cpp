#include "trial/comparison.h"

#include <fmt/format.h>

#include "check/scoring/grader.h"
#include "model/differences.h"
#include "stats/items.h"
#include "stats/paired.h"
#include "store/run_folder.h"
#include "trial/baseline.h"

namespace evalbisect {
namespace {

void grade_again(Run& run, std::vector<Answer>& answers, const std::string& metric) {
  Grader grader(run, answers, metric);
  for (Answer& answer : answers) grader.grade(answer);
  run.tally.metric = metric;
  count_answers(run.tally, answers);
}

// The tally is counted anew, since a run that was killed has more answers than its record says. With
// `today`, the replies are scored again even if the metric is the run's own.
std::vector<Answer> answers_by_metric(Run& run, const std::string& metric, bool today = true) {
  std::vector<Answer> answers = load_answers(run);
  if (answers.empty()) return answers;
  if (run.by_command() || (run.tally.metric == metric && !today)) {
    count_answers(run.tally, answers);
  } else {
    grade_again(run, answers, metric);
  }
  return answers;
}

// Fills in the flips, and gives the rows that both sides answered, in order.
std::vector<int> find_flips(Comparison& comparison, std::span<const Answer> before,
                            std::span<const Answer> after) {
  std::map<int, std::pair<const Answer*, const Answer*>> by_row;
  for (const Answer& answer : before) by_row[answer.row].first = &answer;
  for (const Answer& answer : after) by_row[answer.row].second = &answer;
  std::vector<int> rows;
  for (const auto& [row, sides] : by_row) {
    const auto [first, second] = sides;
    if (first == nullptr || second == nullptr) continue;
    rows.push_back(row);
    if (first->correct != second->correct)
      (first->correct ? comparison.lost : comparison.gained).push_back({*first, *second});
  }
  comparison.shared = static_cast<int>(rows.size());
  return rows;
}

}  // namespace

Comparison compare_runs(Run before, Run after, const std::string& metric) {
  if (before.protocol_key != after.protocol_key) require_same_protocol(before, after.protocol);
  const std::string chosen = metric.empty() ? after.tally.metric : metric;
  Comparison comparison{std::move(before), std::move(after)};
  comparison.differences = run_differences(comparison.before, comparison.after);
  if (comparison.after.by_command() && !metric.empty())
    throw InputError({"--metric"}, "a test command scores its own items");
  std::vector<Answer> first = answers_by_metric(comparison.before, chosen);
  std::vector<Answer> second = answers_by_metric(comparison.after, chosen);
  ItemRows item_rows;
  for (std::vector<Answer>* answers : {&first, &second}) item_rows.renumber(*answers);
  const std::vector<int> rows = find_flips(comparison, first, second);
  // A run that stopped because it looked bad would make the p-value too small.
  if (!rows.empty() && comparison.before.complete() && comparison.after.complete()) {
    const BaselineSummary baseline = summarise_runs(std::vector<Marks>{marks_of(first, rows)});
    const BaselineSummary candidate = summarise_runs(std::vector<Marks>{marks_of(second, rows)});
    comparison.p_value = paired_test(baseline, candidate, launch_noise(baseline)).p;
  }
  return comparison;
}

Comparison rescore_run(const Run& run, const std::string& metric) {
  if (run.by_command()) throw InputError(fmt::format("run {} was scored by its test command", run.id));
  Comparison comparison{run, run};
  const std::vector<Answer> stored = answers_by_metric(comparison.before, run.tally.metric, false);
  if (stored.empty())
    throw InputError(
        fmt::format("run {} has no answers to score: it ended as {}", run.id, name_of(run.outcome)));
  std::vector<Answer> graded = stored;
  grade_again(comparison.after, graded, metric.empty() ? run.tally.metric : metric);
  find_flips(comparison, stored, graded);
  return comparison;
}

}  // namespace evalbisect
