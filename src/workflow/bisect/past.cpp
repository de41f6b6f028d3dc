#include "workflow/bisect/past.h"

#include <map>
#include <ranges>

#include "base/error.h"
#include "base/progress.h"
#include "history/load.h"
#include "history/suspects.h"

namespace evalbisect {
namespace {

constexpr int kStoredRunsPerPoint = 5;  // The latest; more would hardly sharpen a baseline.

std::vector<PastTestResult> imported_results(const BisectOptions& options, const Store& store,
                                             const Repository& repo, const std::string& tip) {
  if (!options.use_history) return {};
  const std::string test = options.test.empty() ? options.cell.recipe.name : options.test;
  std::vector<PastTestResult> results = past_results(store, repo, test, tip);
  if (results.empty() && !options.test.empty()) warn("the store has no result of the test '" + test + "'");
  // This recipe's own runs count by their answers instead.
  std::erase_if(results, [&](const PastTestResult& result) {
    return !result.run_dir.empty() && result.test == options.cell.recipe.name;
  });
  return results;
}

// Newest first. Probes of other searches are left out: nothing judged them, so none is known to be healthy.
std::vector<Run> earlier_runs(const BisectOptions& options, const Store& store) {
  if (!options.use_history) return {};
  std::vector<Run> runs = store.runs({.name = options.cell.recipe.name});
  std::erase_if(runs, [](const Run& run) {
    return !run.search.is_null() || !is_evidence(run) || run.outcome == Outcome::kBuildFailed;
  });
  std::ranges::reverse(runs);
  return runs;
}

void add_stored_runs(LinePast& past, const std::vector<Run>& runs, const Launcher& launcher,
                     const SearchLine& line) {
  std::map<std::string, size_t> points;
  for (size_t point = 0; point <= line.last(); ++point) points[line.points[point].name] = point;
  std::map<size_t, int> taken;
  for (const Run& run : runs) {
    const auto found = points.find(line.over_commits ? run.base.value_or("") : run.candidate);
    if (found == points.end() || taken[found->second] == kStoredRunsPerPoint) continue;
    if (found->second == line.good_end() && run.outcome != Outcome::kPass) continue;
    try {
      // What the good end should score may come from other flags: they are among the things that can change.
      auto marked =
          launcher.load_comparable(run, line.points[found->second], found->second != line.good_end());
      if (!marked) continue;
      past.placed.push_back({found->second, &past.runs.emplace_back(std::move(*marked)), true});
      ++taken[found->second];
    } catch (const InputError& error) {
      warn(std::string("leaving out a run: ") + error.what());
    }
  }
}

}  // namespace

LinePast past_of_line(const BisectOptions& options, const Store& store, const Launcher& launcher,
                      const Repository* repo, const SearchLine& line) {
  LinePast past;
  add_stored_runs(past, earlier_runs(options, store), launcher, line);
  if (!line.over_commits || repo == nullptr) return past;

  std::map<std::string, size_t> points;
  Strings suspects;
  for (const SearchPoint& point : line.points) {
    if (!points.empty()) suspects.push_back(point.commit);
    points.emplace(point.commit, points.size());
  }
  SuspectHints hints = hints_from_recipe(launcher.cell().recipe.tree.to_json());
  if (!options.test.empty()) hints.test = options.test;
  for (const PastTestResult& result : imported_results(options, store, *repo, line.points.back().commit)) {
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

std::optional<std::string> last_good_commit(const BisectOptions& options, const Store& store,
                                            const Launcher& launcher, const Repository& repo,
                                            const std::string& bad) {
  std::map<std::string, int> balance;  // Passes less failures.
  for (const PastTestResult& result : imported_results(options, store, repo, bad)) {
    balance[result.base] += result.passed ? 1 : -1;
  }
  for (const Run& run : earlier_runs(options, store)) {
    if (!run.base || run.cell != launcher.cell().recipe.label() || run.outcome == Outcome::kInconclusive)
      continue;
    balance[*run.base] += run.outcome == Outcome::kPass ? 1 : -1;
  }
  std::optional<std::string> good;
  if (balance.empty()) return good;
  repo.walk_first_parents(bad, [&](const std::string& commit) {
    if (const auto found = balance.find(commit);
        commit != bad && found != balance.end() && found->second > 0) {
      good = commit;
    }
    return !good;
  });
  return good;
}

}  // namespace evalbisect
