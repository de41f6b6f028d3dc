#include "workflow/baselines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "stats/baseline.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/baseline.h"
#include "trial/judge.h"

namespace evalbisect {
namespace {

using Decision = BaselineDecision;

// In standard deviations of the difference between two healthy runs.
constexpr double kLowestAdmitted = 1.5;
constexpr double kClearImprovement = 3;

double mean_accuracy(const std::vector<Run>& runs) {
  double sum = 0;
  for (const Run& run : runs) sum += run.tally.accuracy.value_or(0);
  return sum / static_cast<double>(runs.size());
}

// A search's probes ran other commits and settings on purpose.
bool is_routine_pass(const Run& run) {
  return run.complete() && run.outcome == Outcome::kPass && !run.expected &&
         (run.origin == "nightly" || run.origin == "run");
}

bool is_named(const Decision& decision, const Run& run) {
  return std::ranges::count(decision.runs, run.id) > 0;
}

}  // namespace

std::string unfit_as_baseline(const Run& run) {
  const Tally& tally = run.tally;
  if (std::ranges::any_of(run.layout_drift, &Drift::drifted))
    return "its fingerprint differs from a simpler layout's";
  if (tally.planned == 0) return run.fingerprinted ? "" : "it measured nothing";
  if (tally.damaged() * 10 > tally.answered)
    return fmt::format("{} of its {} replies are damaged text", tally.damaged(), tally.answered);
  if (tally.declines) return "its accuracy falls as the server ages";
  // A floor that the team chose says more than our guess at what a working model scores.
  if (run.gate.floor.value_or(0) == 0 && tally.accuracy < kNextToNothing)
    return "almost none of its answers are right";
  return "";
}

bool has_whole_answers(const Run& run) {
  return unless_damaged("the baseline run " + run.id, [&] { return load_answers(run); }).has_value();
}

std::vector<Run> choose_baseline(std::span<const Run> history,
                                 const std::optional<BaselineDecision>& decision,
                                 const std::function<bool(const Run&)>& whole) {
  std::vector<Run> chosen;
  size_t places = 0;
  if (decision && decision->kind == Decision::Kind::kPin) {
    std::ranges::copy_if(history, std::back_inserter(chosen),
                         [&](const Run& run) { return is_named(*decision, run); });
    return chosen;
  }
  const bool accepted = decision && decision->kind == Decision::Kind::kAccept;
  for (const Run& run : history) {
    if (accepted && run.started < decision->since) continue;
    if (accepted && is_named(*decision, run)) {
      if (run.complete()) places += whole(chosen.emplace_back(run)) ? 1 : 0;
      continue;
    }
    if (!is_routine_pass(run)) continue;
    // If a person accepted a run that looks unfit, others like it are fit too.
    const bool fit =
        unfit_as_baseline(run).empty() || (!chosen.empty() && !unfit_as_baseline(chosen[0]).empty());
    if (!fit) continue;
    const double accuracy = run.tally.accuracy.value_or(0);
    const double noise = score_difference_noise(run.tally.answered);
    if (chosen.empty() || accuracy > mean_accuracy(chosen) + kClearImprovement * noise) {
      chosen = {run};
      places = whole(run) ? 1 : 0;
    } else if (places < kBaselineRuns &&
               accuracy >= chosen[0].tally.accuracy.value_or(0) - kLowestAdmitted * noise) {
      places += whole(chosen.emplace_back(run)) ? 1 : 0;
    }
  }
  return chosen;
}

BaselineRuns stored_baseline(const Store& store, const std::string& series) {
  const auto decision = read_decisions(store, series).latest;
  BaselineRuns baseline{choose_baseline(store.runs({.series = series}), decision, has_whole_answers)};
  baseline.missing = decision && decision->kind != Decision::Kind::kReset &&
                     std::ranges::any_of(decision->runs, [&](const std::string& id) {
                       return !fs::exists(store.root() / "runs" / id);
                     });
  if (baseline.missing) {
    warn(fmt::format(
        "the chosen runs {} are not all in {}; copy them back, or pin, accept or reset the cell's baseline",
        fmt::join(decision->runs, ", "), store.root().string()));
  }
  return baseline;
}

Reference reference_of(const BaselineRuns& baseline, const Exam& exam, const std::string& metric) {
  std::vector<Run> whole;
  std::ranges::copy_if(baseline.runs, std::back_inserter(whole), has_whole_answers);
  if (!whole.empty()) return {make_baseline(whole, exam, metric)};
  if (baseline.runs.empty() && !baseline.missing) return {};
  LostBaseline lost;
  for (const Run& run : baseline.runs) {
    const auto score = run.tally.metrics.find(metric);
    if (score != run.tally.metrics.end()) lost.accuracy = std::max(lost.accuracy.value_or(0), score->second);
  }
  return {.lost_baseline = lost};
}

void decide_baseline(const Store& store, BaselineDecision::Kind kind, std::span<const Run> runs) {
  std::map<std::string, Decision> decisions;
  for (const Run& run : runs) {
    if (run.series.empty())
      throw InputError(
          fmt::format("run {} is of no recipe; give it to a command as --baseline instead", run.id));
    if (!run.finished || !fs::exists(store.root() / "runs" / run.id)) {
      throw InputError(fmt::format("run {} is not a finished run in {}; copy its folder into runs/ there",
                                   run.id, store.root().string()));
    }
    if (kind == Decision::Kind::kPin && !run.complete()) {
      throw InputError(fmt::format("run {} cannot be pinned: it answered {} of {} questions", run.id,
                                   run.tally.answered, run.tally.planned));
    }
    if (kind != Decision::Kind::kReset) load_answers(run);
    Decision& decision =
        decisions.try_emplace(run.series, Decision{run.series, kind, {}, run.started}).first->second;
    if (!is_named(decision, run)) decision.runs.push_back(run.id);
    decision.since = std::min(decision.since, run.started);
  }
  for (const auto& entry : decisions) save_decision(store, entry.second);
}

}  // namespace evalbisect
