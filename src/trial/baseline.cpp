#include "trial/baseline.h"

#include <fmt/format.h>

#include "check/scoring/scoring.h"
#include "model/differences.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

BaselineRun marks_of_items(const Run& run) {
  BaselineRun marked{run.id, run.base};
  for (const Answer& answer : load_answers(run)) {
    marked.marks += answer.correct ? '1' : '0';
    marked.items.push_back(answer.id);
  }
  return marked;
}

}  // namespace

void require_same_protocol(const Run& run, const ProtocolSettings& protocol) {
  if (run.protocol_key == protocol.key()) return;
  Strings differences;
  const Json ours = protocol;
  const Json theirs = run.protocol;
  for (const auto& [key, value] : ours.items()) {
    if (theirs[key] != value)
      differences.push_back(
          fmt::format("{} is {} there and {} here", key, dump_json(theirs[key]), dump_json(value)));
  }
  throw InputError(fmt::format("run {} used a different protocol, so the scores cannot be compared: {}",
                               run.id, join(differences, "; ")));
}

BaselineRun marks_for(const Run& run, const Experiment& experiment) {
  if (run.by_command()) return marks_of_items(run);
  const std::vector<int>& rows = experiment.rows;
  const std::string& metric = experiment.gate.metric;
  BaselineRun marked{run.id, run.base, std::string(rows.empty() ? 0 : rows.back() + 1, '-')};
  for (const Answer& answer : load_answers(run)) {
    if (!std::ranges::binary_search(rows, answer.row)) continue;
    // `numeric` learns new ways to write an answer, so both sides are scored by today's rules.
    const auto known = metric == "numeric" ? answer.metrics.end() : answer.metrics.find(metric);
    const bool correct = known != answer.metrics.end()
                             ? known->second
                             : score_reply(metric, answer.reply.text, answer.gold, answer.question).correct;
    marked.marks[answer.row] = correct ? '1' : '0';
  }
  return marked;
}

bool RunReader::has_whole_answers(const Run& run) const {
  return unless_damaged("the baseline run " + run.id, [&] { return load_answers(run); }).has_value();
}

Baseline make_baseline(std::span<const Run> runs, const Experiment& experiment, const RunReader& reader) {
  Baseline baseline{experiment.protocol.key(), experiment.gate.metric};
  for (const Run& run : runs) {
    if (std::ranges::count(baseline.runs, run.id, &BaselineRun::id) > 0) continue;
    require_same_protocol(run, experiment.protocol);
    if (!run.complete()) {
      throw InputError(fmt::format("run {} cannot be a baseline: it ended as {} after {} of {} questions",
                                   run.id, name_of(run.outcome), run.tally.answered, run.tally.planned));
    }
    if (experiment.protocol.repeats_its_draws() && !baseline.runs.empty()) continue;
    // A run that had drifted would widen the limit, unless the baseline starts with it.
    const bool drifted = run.fingerprint && run.fingerprint->drifted && !baseline.runs.empty();
    const auto fingerprint = load_fingerprint(run);
    if (fingerprint && !drifted) baseline.fingerprints.push_back(*fingerprint);
    const std::string& marks = baseline.runs.emplace_back(reader.marks(run, experiment)).marks;
    if (!fingerprint && !marks.empty() && marks.find_first_not_of('-') == std::string::npos)
      throw InputError(
          fmt::format("run {} cannot be a baseline: it has answers to none of these questions", run.id));
    baseline.damaged =
        std::max(baseline.damaged, run.tally.damaged() / std::max(1.0, 1.0 * run.tally.answered));
  }
  return baseline;
}

void record_baseline_differences(Run& run, std::span<const Run> baseline) {
  if (baseline.empty() || !is_fault(run.outcome) || run.as_expected) return;
  const Run& newest = *std::ranges::max_element(baseline, {}, &Run::started);
  if (const auto whole = unless_damaged("run " + newest.id, [&] { return load_run(newest.dir); }))
    run.baseline_differences = BaselineDifferences{whole->id, run_differences(*whole, run)};
}

}  // namespace evalbisect
