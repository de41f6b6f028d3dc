#include "stats/items.h"

#include <fmt/format.h>

#include <numeric>
#include <ranges>

namespace evalbisect {

void judge_items(const Gate& gate, Reference reference, Run& run, std::span<const Answer> answers) {
  std::unordered_map<std::string_view, size_t> rows_by_id;
  for (const Answer& answer : answers) rows_by_id[answer.id] = answer.row;
  // Gives the number of its items that this run lacks.
  const auto renumber = [&](BaselineRun& other) {
    std::string marks(answers.size(), '-');
    for (size_t index = 0; index < std::min(other.items.size(), other.marks.size()); ++index) {
      if (const auto row = rows_by_id.find(other.items[index]); row != rows_by_id.end())
        marks.at(row->second) = other.marks[index];
    }
    other.marks = std::move(marks);
    return other.items.size() - (answers.size() - std::ranges::count(other.marks, '-'));
  };
  for (BaselineRun& earlier : reference.earlier) renumber(earlier);
  size_t missing = 0;  // Of the oldest run's items, so that they cannot dwindle unseen.
  size_t known = 0;
  if (reference.baseline) {
    for (BaselineRun& before : reference.baseline->runs | std::views::reverse)
      std::tie(missing, known) = std::pair(renumber(before), before.items.size());
  }
  std::vector<int> rows(answers.size());
  std::iota(rows.begin(), rows.end(), 0);
  Judge(gate, reference, rows).conclude(run, answers);
  if (missing == 0) return;
  const std::string gap =
      fmt::format("{} of the baseline's {} are missing or skipped", missing, count_of(known, "item"));
  if (2 * missing <= known || is_fault(run.outcome)) {
    run.notes.push_back(gap);
    return;
  }
  run.outcome = Outcome::kInconclusive;
  run.gate.launch_again = false;
  run.reason = fmt::format("{}, but {}; if that is meant, run `evalbisect baseline accept {}`",
                           describe_score(run.tally), gap, run.id);
}

}  // namespace evalbisect
