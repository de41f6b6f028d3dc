#include "workflow/baselines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "stats/baseline.h"

namespace evalbisect {
namespace {

using Decision = BaselineDecision;

// In standard deviations of the difference between two healthy runs.
constexpr double kLowestAdmitted = 1.5;
constexpr double kClearImprovement = 3;

double difference_noise(const Run& run) {
  constexpr double kUsualDisagreement = 0.04;
  return std::sqrt(2 * kDefaultTau * kDefaultTau + kUsualDisagreement / std::max(1, run.tally.answered));
}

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
  if (run.gate.floor.value_or(0) == 0 && tally.accuracy < 0.1) return "almost none of its answers are right";
  return "";
}

std::vector<Run> choose_baseline(std::span<const Run> history,
                                 const std::optional<BaselineDecision>& decision) {
  std::vector<Run> chosen;
  if (decision && decision->kind == Decision::Kind::kPin) {
    std::ranges::copy_if(history, std::back_inserter(chosen),
                         [&](const Run& run) { return is_named(*decision, run); });
    return chosen;
  }
  const bool accepted = decision && decision->kind == Decision::Kind::kAccept;
  for (const Run& run : history) {
    if (accepted && run.started < decision->since) continue;
    if (accepted && is_named(*decision, run)) {
      if (run.complete()) chosen.push_back(run);
      continue;
    }
    if (!is_routine_pass(run)) continue;
    // If a person accepted a run that looks unfit, others like it are fit too.
    const bool fit =
        unfit_as_baseline(run).empty() || (!chosen.empty() && !unfit_as_baseline(chosen[0]).empty());
    if (!fit) continue;
    const double accuracy = run.tally.accuracy.value_or(0);
    const double noise = difference_noise(run);
    if (chosen.empty() || accuracy > mean_accuracy(chosen) + kClearImprovement * noise) {
      chosen = {run};
    } else if (chosen.size() < kBaselineRuns &&
               accuracy >= chosen[0].tally.accuracy.value_or(0) - kLowestAdmitted * noise) {
      chosen.push_back(run);
    }
  }
  return chosen;
}

std::vector<Run> stored_baseline(const Store& store, const std::string& series) {
  const auto decision = latest_decision(store, series);
  std::vector<Run> chosen = choose_baseline(store.runs({.series = series}), decision);
  if (decision && decision->kind == Decision::Kind::kPin && chosen.size() < decision->runs.size()) {
    throw InputError({store.root() / "baselines"},
                     fmt::format("the pinned runs {} are not all in this store; copy them back, "
                                 "or use `evalbisect baseline reset`",
                                 fmt::join(decision->runs, ", ")));
  }
  return chosen;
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
    Decision& decision =
        decisions.try_emplace(run.series, Decision{run.series, kind, {}, run.started}).first->second;
    if (!is_named(decision, run)) decision.runs.push_back(run.id);
    decision.since = std::min(decision.since, run.started);
  }
  for (const auto& entry : decisions) save_decision(store, entry.second);
}

}  // namespace evalbisect
