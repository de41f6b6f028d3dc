#include "trial/baseline.h"

#include <fmt/format.h>

#include "eval/scoring.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/fingerprinting.h"

namespace evalbisect {

void require_same_protocol(const Run& run, const Json& protocol, const std::string& protocol_key) {
  if (run.protocol_key == protocol_key) return;
  Strings differences;
  for (const auto& [key, value] : protocol.items()) {
    const Json& theirs = json_at(run.protocol, key);
    if (theirs != value)
      differences.push_back(
          fmt::format("{} is {} there and {} here", key, dump_json(theirs), dump_json(value)));
  }
  throw InputError(fmt::format("run {} used a different protocol, so the scores cannot be compared: {}",
                               run.id, join(differences, "; ")));
}

Baseline make_baseline(std::span<const Run> runs, const Exam& exam, const std::string& metric) {
  Baseline baseline{exam.protocol_key(), metric};
  for (const Run& run : runs) {
    if (std::ranges::find(baseline.runs, run.id, &BaselineRun::id) != baseline.runs.end()) continue;
    require_same_protocol(run, exam.protocol(), baseline.protocol_key);
    if (!run.complete()) {
      throw InputError(fmt::format("run {} cannot be a baseline: it ended as {} after {} of {} questions",
                                   run.id, name_of(run.outcome), run.tally.answered, run.tally.planned));
    }
    BaselineRun marked{run.id, run.base, std::string(exam.rows().empty() ? 0 : exam.rows().back() + 1, '-')};
    for (const Answer& answer : load_answers(run)) {
      if (!std::ranges::binary_search(exam.rows(), answer.row)) continue;
      // `numeric` learns new ways to write an answer, so both sides are scored by today's rules.
      const auto known = metric == "numeric" ? answer.metrics.end() : answer.metrics.find(metric);
      const bool correct = known != answer.metrics.end()
                               ? known->second
                               : score_reply(metric, answer.reply.text, answer.gold, answer.question).correct;
      marked.marks[answer.row] = correct ? '1' : '0';
    }
    // A run that had drifted would widen the limit, unless the baseline starts with it.
    const bool drifted = run.fingerprint && run.fingerprint->drifted && !baseline.runs.empty();
    const auto fingerprint = load_fingerprint(run);
    if (fingerprint && !drifted) baseline.fingerprints.push_back(*fingerprint);
    if (!fingerprint && !exam.rows().empty() && marked.marks.find_first_not_of('-') == std::string::npos) {
      throw InputError(
          fmt::format("run {} cannot be a baseline: it has answers to none of these questions", run.id));
    }
    baseline.runs.push_back(std::move(marked));
    baseline.damaged =
        std::max(baseline.damaged, run.tally.damaged() / std::max(1.0, 1.0 * run.tally.answered));
  }
  return baseline;
}

std::optional<Baseline> load_baseline(const Run& run) {
  const fs::path path = fs::path(run.dir) / "baseline.json";
  if (!fs::exists(path)) return std::nullopt;
  return unless_damaged("the baseline of run " + run.id, [&] { return read_record<Baseline>(path); });
}

Marks marks_of(const BaselineRun& run, const std::vector<int>& rows) {
  Marks marks;
  for (const size_t row : rows) {
    marks.push_back(row < run.marks.size() && run.marks[row] != '-' ? std::optional(run.marks[row] == '1')
                                                                    : std::nullopt);
  }
  return marks;
}

Marks marks_of(std::span<const Answer> answers, const std::vector<int>& rows) {
  Marks marks(rows.size());
  for (const Answer& answer : answers) {
    const auto found = std::ranges::lower_bound(rows, answer.row);
    if (found != rows.end() && *found == answer.row) marks[found - rows.begin()] = answer.correct;
  }
  return marks;
}

BaselineSummary summarise_baseline(const Baseline& baseline, const std::vector<int>& rows,
                                   std::optional<double> tau) {
  std::vector<Marks> runs;
  runs.reserve(baseline.runs.size());
  for (const BaselineRun& run : baseline.runs) runs.push_back(marks_of(run, rows));
  return summarise_runs(runs, tau);
}

}  // namespace evalbisect
