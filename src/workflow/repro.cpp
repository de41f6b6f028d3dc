#include "workflow/repro.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/interrupt.h"
#include "model/differences.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/baseline.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

bool repeats_original(const Run& original, const Run& run) {
  return original.outcome == Outcome::kPass ? run.outcome == Outcome::kPass : same_symptom(original, run);
}

void judge_repeats(Reproduction& result) {
  const auto came_back = [&](const Run& run) {
    return result.original && repeats_original(*result.original, run);
  };
  const auto weight = [&](const Run& run) {
    return is_fault(run.outcome) ? (came_back(run) ? 3 : 2) : run.outcome == Outcome::kPass ? 1 : 0;
  };
  result.shown = std::ranges::max_element(result.runs, {}, weight) - result.runs.begin();
  for (const Run& run : result.runs) {
    result.came_back += came_back(run) ? 1 : 0;
    result.measured += came_back(run) || weight(run) > 0 ? 1 : 0;
  }
  result.rate_interval = share_interval(result.came_back, result.measured);
  const Run& shown = result.runs[result.shown];
  result.verdict = came_back(shown)                         ? ReproVerdict::kReproduced
                   : !result.original || weight(shown) == 0 ? ReproVerdict::kNoVerdict
                   : is_fault(shown.outcome)                ? ReproVerdict::kOtherSymptom
                                                            : ReproVerdict::kNotReproduced;
}

}  // namespace

Reference recorded_reference(const Run& run, Launcher& launcher) {
  Reference reference{load_baseline(run)};
  if (!reference.baseline && run.gate.baseline_accuracy)
    reference.lost_baseline = {run.gate.baseline_accuracy};
  std::set<std::string> wanted;
  for (const Drift& drift : run.layout_drift) {
    if (drift.drifted) wanted.insert(drift.against);
  }
  std::vector<fs::path> beside = list_folder(fs::path(run.dir).parent_path());
  std::ranges::sort(beside, std::greater());
  for (auto folder = beside.begin(); folder != beside.end() && !wanted.empty(); ++folder) {
    if (!fs::is_regular_file(*folder / "run.json")) continue;
    const auto control = unless_damaged("a run", [&] { return load_run(*folder); });
    if (!control || control->origin != "nightly" || control->started >= run.started ||
        wanted.erase(control->cell) == 0)
      continue;
    if (auto fingerprint = load_fingerprint(*control))
      reference.controls[control->cell] = std::move(*fingerprint);
  }
  for (const std::string& cell : wanted)
    launcher.warn("the run of " + cell + " is not at hand to compare fingerprints with");
  return reference;
}

Experiment failed_questions_only(const Experiment& experiment, const Run& run, const RecipeEditor& editor) {
  if (run.by_command())
    throw InputError({"--failed-only"},
                     "a test command chooses its own cases; change it with --set eval.command=...");
  std::vector<int> rows;
  for (const Answer& answer : load_answers(run)) {
    if (!answer.correct) rows.push_back(answer.row);
  }
  for (const FailedRequest& failure : read_records<FailedRequest>(fs::path(run.dir) / "failures.jsonl"))
    rows.push_back(failure.row);
  if (rows.empty()) throw InputError({"--failed-only"}, "no question failed in this run");
  const auto failed = static_cast<double>(rows.size());
  const double usual = (1 - run.expected_accuracy().value_or(1)) * run.tally.answered;
  const double floor = std::max(0.001, std::floor((failed - usual) / (2 * failed) * 1000) / 1000);
  return editor.with(
      experiment,
      {{"eval.rows", JsonText(rows)},
       {"gate.min_accuracy", run.outcome == Outcome::kAccuracyRegression ? JsonText(floor) : JsonText()}});
}

Reproduction reproduce(Evaluation evaluation, const std::optional<Run>& original, const ReproOptions& options,
                       Launcher& launcher, const Store& store) {
  const Experiment& cell = evaluation.experiment = launcher.pin(evaluation.experiment);
  // A score against another protocol's baseline means nothing, and other questions are another run.
  if (original && (evaluation.reference.baseline ||
                   (original->protocol.dataset != cell.protocol.dataset && cell.axes == original->axes)))
    require_same_protocol(*original, cell.protocol);
  Session session(
      launcher, store,
      {.origin = "repro", .tries = 1, .deadline = options.deadline, .keep_for = options.keep_for});
  Reproduction result{.original = original};
  for (size_t nth = 0; std::ssize(result.runs) < options.repeats;) {
    std::optional<Run> made = session.obtain_verdict(evaluation, nth);
    if (!made) break;
    const Run& run = result.runs.emplace_back(std::move(*made));
    if (options.repeats > 1)
      launcher.say(
          fmt::format("Repeat {} of {}: {}", result.runs.size(), options.repeats, name_of(run.outcome)));
    const bool enough = options.until_reproduced && original && repeats_original(*original, run);
    if (enough || run.outcome == Outcome::kInterrupted || run.outcome == Outcome::kBuildFailed) break;
  }
  if (result.runs.empty()) throw Interrupted();
  judge_repeats(result);
  const Run& shown = result.runs[result.shown];
  if (original && !shown.processes.empty()) result.differences = replay_differences(*original, shown);
  return result;
}

}  // namespace evalbisect
