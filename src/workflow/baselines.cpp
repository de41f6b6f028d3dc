#include "workflow/baselines.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/git.h"
#include "stats/level.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

using Decision = BaselineDecision;

bool is_named(const Decision& decision, const Run& run) {
  return std::ranges::count(decision.runs, run.id) > 0;
}

// By their recorded scores, on both sides, so that a change of scorer cancels out.
void correct_level(Baseline& baseline, std::span<const Run> first, std::span<const Run> later) {
  const auto sum_and_count = [&](std::span<const Run> runs) {
    std::pair<double, int> total;
    for (const Run& run : runs) {
      if (const auto score = run.tally.metrics.find(baseline.metric); score != run.tally.metrics.end())
        total = {total.first + score->second, total.second + 1};
    }
    return total;
  };
  const auto [first_sum, first_count] = sum_and_count(first);
  const auto [later_sum, later_count] = sum_and_count(later);
  if (first_count < std::ssize(first)) return;
  baseline.later_runs = later_count;
  baseline.correction = (first_sum + later_sum) / (first_count + later_count) - first_sum / first_count;
}

}  // namespace

BaselineRuns choose_baseline(std::span<const Run> history, const std::optional<BaselineDecision>& decision,
                             const RunReader& reader) {
  const std::vector<const Run*> sound = sound_runs(history, decision);
  BaselineRuns chosen{.scatter = scatter_of(sound), .decision = decision};
  if (decision && decision->kind == Decision::Kind::kPin) {
    std::ranges::copy_if(history, std::back_inserter(chosen.runs),
                         [&](const Run& run) { return is_named(*decision, run); });
    return chosen;
  }
  size_t places = 0;
  for (const Run* run : level_runs(sound, decision)) {
    if (places < kBaselineRuns ||
        (decision && decision->kind == Decision::Kind::kAccept && is_named(*decision, *run))) {
      places += reader.has_whole_answers(chosen.runs.emplace_back(*run)) ? 1 : 0;
    } else if (places + chosen.later.size() < kLevelRuns) {
      chosen.later.push_back(*run);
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
                          const Store& store, Ancestry& ancestry, const RunReader& reader) {
  std::optional<Decision> decision = read_decisions(store, series, history).latest;
  const bool pinned = decision && decision->kind == Decision::Kind::kPin;
  const std::vector<Run> behind = pinned ? history : ancestry.runs_behind(code, history);
  if (decision && decision->kind == Decision::Kind::kAccept)
    decision = read_decisions(store, series, behind).latest;
  BaselineRuns baseline = choose_baseline(behind, decision, reader);
  if (behind.size() < history.size() && baseline.runs.empty()) {
    const auto repo = code.commit.empty() ? nullptr : try_repository(code.repo);
    std::erase_if(history, [&](const Run& run) {
      const auto base = repo && repo->find(code.commit) && run.base ? repo->find(*run.base) : std::nullopt;
      return run.patched || run.branch != code.branch || (base && repo->is_ancestor(code.commit, *base));
    });
    baseline.elsewhere = choose_baseline(history, {}, reader).runs;
  }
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

StoredHistory::StoredHistory(const Session& session, const RunReader& reader)
    : session_(session), reader_(reader) {
  const std::vector<Run> own = session.runs();
  for (Run& run : reader.runs(session.store)) {
    if (!run.series.empty() && (own.empty() || run.started < own[0].started))
      runs_[run.series].push_back(std::move(run));
  }
  for (auto [series, runs] : runs_) {
    std::erase_if(runs, [](const Run& run) { return run.patched || !run.branch.empty(); });
    if (runs.size() > 1)
      scatter_[series] = scatter_of(sound_runs(runs, read_decisions(session.store, series, runs).latest));
  }
}

BaselineRuns StoredHistory::baseline(const Experiment& experiment, const std::string& series) {
  BaselineRuns baseline =
      baseline_for(experiment.pins, series, runs_[series], session_.store, ancestry_, reader_);
  if (!baseline.warning.empty()) session_.launcher.warn(experiment.label() + ": " + baseline.warning);
  return baseline;
}

std::vector<Scatter> StoredHistory::scatter_beside(const std::string& series,
                                                   const std::map<std::string, Scatter>& tonight) const {
  std::vector<Scatter> others;
  for (const auto& [other, scatter] : scatter_) {
    if (other != series && scatter.degrees > 0) others.push_back(scatter);
  }
  for (const auto& [other, scatter] : tonight) {
    if (other != series && (!scatter_.contains(other) || scatter_.at(other).degrees == 0))
      others.push_back(scatter);
  }
  return others;
}

Reference reference_of(const BaselineRuns& baseline, const Experiment& experiment, const RunReader& reader) {
  std::vector<Run> whole;
  std::ranges::copy_if(baseline.runs, std::back_inserter(whole),
                       [&](const Run& run) { return reader.has_whole_answers(run); });
  if (!whole.empty()) {
    Reference reference{make_baseline(whole, experiment, reader)};
    correct_level(*reference.baseline, whole, baseline.later);
    return reference;
  }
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
