#include "workflow/baselines.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/git.h"
#include "stats/baseline.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/baseline.h"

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

bool is_clear_improvement(const Run& run, double baseline_accuracy) {
  return run.tally.accuracy >
         baseline_accuracy + kClearImprovement * score_difference_noise(run.tally.answered);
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
    if (chosen.empty() || is_clear_improvement(run, mean_accuracy(chosen))) {
      if (run.origin == "run" && std::ranges::count(chosen, "nightly", &Run::origin) > 0) continue;
      chosen = {run};
      places = whole(run) ? 1 : 0;
    } else if (places < kBaselineRuns &&
               accuracy >= chosen[0].tally.accuracy.value_or(0) - kLowestAdmitted * noise) {
      places += whole(chosen.emplace_back(run)) ? 1 : 0;
    }
  }
  return chosen;
}

std::vector<Run> Ancestry::runs_behind(const Pins& code, std::vector<Run> runs) {
  const std::unique_ptr<Repository> repo =
      runs.empty() || code.commit.empty() ? nullptr : try_repository(code.repo);
  std::set<std::string>& line = first_parents_[{code.repo, code.commit}];
  if (line.empty() && repo && repo->find(code.commit))
    repo->walk_first_parents(code.commit,
                             [&](const std::string& commit) { return line.insert(commit).second; });
  std::erase_if(runs, [&](const Run& run) {
    const bool can_tell = repo && !line.empty() && run.base;
    const auto base = can_tell ? repo->find(*run.base) : std::nullopt;
    if (run.patched || (base && line.contains(*base))) return run.patched;
    if (!run.branch.empty() && run.branch != code.branch) return true;
    if (can_tell && repo->is_shallow()) return base && repo->is_ancestor(code.commit, *base);
    return base ? !repo->is_ancestor(*base, code.commit) : can_tell && run.base_from == "commit";
  });
  return runs;
}

BaselineRuns baseline_for(const Pins& code, const std::string& series, std::vector<Run> history,
                          const Store& store, Ancestry& ancestry) {
  BaselineRuns baseline{.decision = read_decisions(store, series, history).latest};
  const auto& decision = baseline.decision;
  if (!decision || decision->kind != Decision::Kind::kPin) {
    std::vector<Run> behind = ancestry.runs_behind(code, history);
    if (decision && decision->kind == Decision::Kind::kAccept)
      baseline.decision = read_decisions(store, series, behind).latest;
    if (behind.size() < history.size() && choose_baseline(behind, decision, has_whole_answers).empty()) {
      const auto repo = code.commit.empty() ? nullptr : try_repository(code.repo);
      std::erase_if(history, [&](const Run& run) {
        const auto base = repo && repo->find(code.commit) && run.base ? repo->find(*run.base) : std::nullopt;
        return run.patched || run.branch != code.branch || (base && repo->is_ancestor(code.commit, *base));
      });
      baseline.elsewhere = choose_baseline(history, {}, has_whole_answers);
    }
    history = std::move(behind);
  }
  baseline.runs = choose_baseline(history, decision, has_whole_answers);
  baseline.missing = decision && decision->kind != Decision::Kind::kReset &&
                     std::ranges::any_of(decision->runs, [&](const std::string& id) {
                       return !fs::exists(store.root() / "runs" / id);
                     });
  if (baseline.missing) {
    baseline.warning = fmt::format(
        "the chosen runs {} are not all in {}; copy them back, or pin, accept or reset the cell's baseline",
        fmt::join(decision->runs, ", "), store.root().string());
  }
  return baseline;
}

Reference stored_reference(const Experiment& experiment, const Session& session, Ancestry& ancestry) {
  const std::string series = experiment.series_key();
  std::vector<Run> history = session.store.runs({.series = series});
  const std::vector<Run> own = session.runs();
  std::erase_if(history, [&](const Run& run) { return !own.empty() && run.started >= own[0].started; });
  const BaselineRuns baseline =
      baseline_for(experiment.pins, series, std::move(history), session.store, ancestry);
  if (!baseline.warning.empty()) session.launcher.warn(experiment.label() + ": " + baseline.warning);
  return reference_of(baseline, experiment);
}

Reference reference_of(const BaselineRuns& baseline, const Experiment& experiment) {
  std::vector<Run> whole;
  std::ranges::copy_if(baseline.runs, std::back_inserter(whole), has_whole_answers);
  if (!whole.empty()) return {make_baseline(whole, experiment)};
  LostBaseline lost{.of_other_commits = !baseline.elsewhere.empty()};
  if (baseline.runs.empty() && !baseline.missing && !lost.of_other_commits) return {};
  for (const Run& run : lost.of_other_commits ? baseline.elsewhere : baseline.runs) {
    const auto score = run.tally.metrics.find(experiment.gate.metric);
    if (score != run.tally.metrics.end()) lost.accuracy = std::max(lost.accuracy.value_or(0), score->second);
  }
  return lost.of_other_commits && !lost.accuracy ? Reference() : Reference{.lost_baseline = lost};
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
    if (run.patched && kind != Decision::Kind::kReset)
      throw InputError(fmt::format(
          "run {} tested uncommitted changes; give it to a command as --baseline instead", run.id));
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
