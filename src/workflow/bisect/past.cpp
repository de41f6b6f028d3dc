#include "workflow/bisect/past.h"

#include <map>
#include <ranges>

#include "base/secrets.h"
#include "history/load.h"
#include "history/suspects/suspects.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

constexpr int kStoredRunsPerPoint = 5;  // The latest; more would hardly sharpen a baseline.

std::vector<PastTestResult> imported_results(const Search& search, const std::string& tip) {
  const BisectOptions& options = search.options;
  if (!options.use_history) return {};
  const std::string test = options.test.empty() ? options.cell.name : options.test;
  std::vector<PastTestResult> results = past_results(search.session.store, *search.repo, test, tip);
  if (results.empty() && !options.test.empty())
    search.session.launcher.warn("no result of the test '" + test + "' is of a commit in this range");
  // This recipe's own runs count by their answers instead.
  std::erase_if(results, [&](const PastTestResult& result) {
    return !result.run_dir.empty() && result.test == options.cell.name;
  });
  return results;
}

bool same_variables(const Run& run, const Experiment& cell) {
  Environment ours = cell.recipe.variables;
  std::erase_if(ours, [](const auto& variable) { return is_secret_name(variable.first); });
  return std::ranges::equal(run.inputs.variables, ours, [](const auto& stored, const auto& own) {
    return stored.first == own.first && (stored.second == own.second || contains(stored.second, kRedacted));
  });
}

// Newest first. Probes of other searches are left out: nothing judged them, so none is known to be healthy.
std::vector<Run> earlier_runs(const Search& search) {
  const Experiment& cell = search.options.cell;
  if (!search.options.use_history) return {};
  std::vector<Run> runs = search.session.store.runs({.name = cell.name});
  std::erase_if(runs, [&](const Run& run) {
    return (run.is_probe() && run.origin != "repro") || !run.is_evidence() ||
           run.outcome == Outcome::kBuildFailed || (run.patched && cell.pins.patch.empty());
  });
  std::ranges::reverse(runs);
  return runs;
}

void add_stored_runs(LinePast& past, const Search& search, const Experiment& probe, const SearchLine& line) {
  std::map<std::string, size_t> points;
  for (size_t point = 0; point <= line.last(); ++point) points[line.points[point].name] = point;
  std::map<size_t, int> taken;
  const std::string series = probe.series_key();
  for (const Run& run : earlier_runs(search)) {
    const auto found = points.find(!line.source.empty()  ? run.revision_of(line.source)
                                   : line.over_commits() ? run.base.value_or("")
                                                         : run.candidate);
    if (found == points.end() || taken[found->second] == kStoredRunsPerPoint || run.series != series ||
        run.tally.metric != probe.gate.metric)
      continue;
    const size_t point = found->second;
    const bool is_good_end = point == line.good_end();
    if (is_good_end && (run.outcome != Outcome::kPass || run.patched)) continue;
    const bool same_trial = ran_at(run, probe, line.points[point]);
    if (!same_trial && !is_good_end) continue;
    auto whole =
        unless_damaged("run " + run.id, [&] { return ProbeRun::load(load_run(run.dir), search.item_rows); });
    if (!whole) continue;
    (same_trial ? past.placed : past.other_passes)
        .push_back({point, &past.runs.emplace_back(std::move(*whole)), true});
    ++taken[point];
  }
}

}  // namespace

bool ran_at(const Run& run, const Experiment& probe, const SearchPoint& point) {
  const bool may_be = probe.uses_commit() && !point.commit.empty()
                          ? run.base == point.commit
                          : redact(run.candidate) == redact(point.candidate);
  const auto is_there = [&](const auto& source) {
    return run.revision_of(source.first) == source.second.revision;
  };
  return may_be && std::ranges::all_of(point.sources, is_there) &&
         run.trial_key == experiment_at(probe, point).trial_key();
}

LinePast past_of_line(const Search& search, const Experiment& probe, const SearchLine& line) {
  LinePast past;
  add_stored_runs(past, search, probe, line);
  const Repository* repo = search.repo_of(line);
  if (!line.over_commits() || repo == nullptr) return past;

  std::map<std::string, size_t> points;
  Strings suspects;
  for (const SearchPoint& point : line.points) {
    if (!points.empty()) suspects.push_back(point.name);
    points.emplace(point.name, points.size());
  }
  SuspectHints hints = hints_from_recipe(probe.recipe.text);
  if (!search.options.test.empty()) hints.test = search.options.test;
  for (const PastTestResult& result : line.over_engine() ? imported_results(search, line.points.back().commit)
                                                         : std::vector<PastTestResult>()) {
    if (!points.contains(result.base)) continue;
    past.results.push_back({points[result.base], !result.passed});
    if (hints.files.empty()) hints.files = result.files;
  }
  past.suspicion.resize(line.points.size());
  for (const Suspect& suspect : rank_suspects(*repo, suspects, hints)) {
    past.suspicion[points.at(suspect.commit)] = suspect.score;
  }
  return past;
}

std::optional<std::string> last_good_commit(const Search& search) {
  const std::string& bad = search.bad;
  std::map<std::string, int> balance;  // Passes less failures.
  for (const PastTestResult& result : imported_results(search, bad)) {
    balance[result.base] += result.passed ? 1 : -1;
  }
  for (const Run& run : earlier_runs(search)) {
    if (!run.base || run.cell != search.options.cell.label() || run.outcome == Outcome::kInconclusive)
      continue;
    if (same_variables(run, search.options.cell))
      balance[*run.base] += run.outcome == Outcome::kPass ? 1 : -1;
  }
  std::optional<std::string> good;
  if (balance.empty()) return good;
  search.repo->walk_first_parents(bad, [&](const std::string& commit) {
    if (const auto found = balance.find(commit);
        commit != bad && found != balance.end() && found->second > 0) {
      good = commit;
    }
    return !good;
  });
  return good;
}

}  // namespace evalbisect
