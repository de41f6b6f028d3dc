#include "workflow/bisect/session.h"

#include "base/clock.h"
#include "base/error.h"
#include "workflow/bisect/past.h"

namespace evalbisect {
namespace {

std::unique_ptr<Repository> open_searched_repo(const BisectOptions& options, const fs::path& dir) {
  if (!dir.empty()) return std::make_unique<Repository>(dir);
  if (!options.candidates.empty()) return nullptr;
  throw InputError("there is nothing to search: pass --repo or --candidates, or give the recipe a 'source'");
}

template <class Runs, class RunOf>
ProbeTimes mean_times(const Runs& runs, RunOf run_of) {
  const auto mean = [&](const Strings& phases) -> std::optional<double> {
    double sum = 0;
    double count = 0;
    for (const auto& item : runs) {
      const Run& run = std::invoke(run_of, item);
      double seconds = 0;
      for (const std::string& phase : phases)
        seconds += run.seconds.contains(phase) ? run.seconds.at(phase) : 0;
      if (seconds == 0 || !is_evidence(run)) continue;
      sum += seconds;
      ++count;
    }
    return count == 0 ? std::nullopt : std::optional(sum / count);
  };
  return {mean({"startup", "eval"}), mean({"build"})};
}

}  // namespace

BisectSession::BisectSession(const BisectOptions& chosen, const Store& runs, Ledger::Mode mode)
    : options(chosen),
      store(runs),
      repo_dir(complete_target(options.cell.recipe, {options.repo}).repo),
      repo(open_searched_repo(options, repo_dir)),
      launcher(options.cell, repo_dir, options, store),
      candidates(read_candidates()),
      good(candidates || options.good.empty() ? "" : repo->resolve(options.good)),
      bad(candidates ? "" : repo->resolve(options.bad.empty() ? named_commit() : options.bad)),
      ledger(store, identity(), mode),
      started(now()),
      timed_(store.runs({.name = options.cell.recipe.name})) {
  if (options.max_seconds) deadline = started + *options.max_seconds;
  if (!options.patch.empty() && !needs_checkout(options.commit_cell.value_or(options.cell).recipe)) {
    throw InputError("--patch needs a recipe that runs from ${SOURCE}");
  }
  if (!options.commit_cell) return;
  if (!candidates || !repo) throw InputError("--commit-recipe needs --candidates and --repo");
  commit_launcher.emplace(*options.commit_cell, repo_dir, options, store);
}

std::string BisectSession::named_commit() const {
  return complete_target(options.cell.recipe, {repo_dir}).commit;
}

std::optional<SearchLine> BisectSession::read_candidates() const {
  // Otherwise every probe would launch the same thing.
  if (options.candidates.empty()) {
    if (launcher.uses_commit()) return std::nullopt;
    options.cell.recipe.tree.fail("the recipe uses neither ${SOURCE} nor ${COMMIT}, and has no 'build'");
  }
  if (!launcher.uses_candidate()) options.cell.recipe.tree.fail("the recipe does not use ${CANDIDATE}");
  SearchLine line = candidate_line(options.candidates, options.good, options.bad, options.fix);
  if (!repo || !launcher.uses_commit()) return line;
  // A recipe that needs a checkout too gets the one that it names, else each candidate's own.
  const bool named = !options.cell.recipe.tree["source"]["commit"].is_null();
  for (SearchPoint& point : line.points) {
    const auto own = named ? std::nullopt : commit_of_candidate(*repo, point.candidate);
    point.commit = own ? *own : repo->resolve(named_commit());
  }
  return line;
}

// Budgets, jobs and confidence are no part of it, so that a search can go on with others.
std::string BisectSession::identity() const {
  if (!candidates) return join({launcher.identity(), good, bad}, "\n");
  return join({launcher.identity(), candidates->points[candidates->good_end()].name,
               candidates->points[candidates->bad_end()].name},
              "\n");
}

std::optional<SearchLine> BisectSession::first_line() const {
  if (candidates) return candidates;
  const auto known = good.empty() ? last_good_commit(options, store, launcher, *repo, bad) : good;
  if (options.fix && (good.empty() || !repo->is_ancestor(bad, good))) {
    throw InputError("to find a fix, --good must name a later commit than --bad");
  }
  if (!known) return std::nullopt;
  SearchLine line = commit_line(*repo, *known, bad);
  if (good.empty())
    line.notes.push_back("the good end is the last commit that passed, by the store's history");
  return line;
}

SearchLine BisectSession::line_back(size_t steps) const {
  std::string oldest;
  size_t walked = 0;
  repo->walk_first_parents(bad, [&](const std::string& commit) {
    oldest = commit;
    return walked++ < steps;
  });
  if (oldest == bad)
    throw InputError("the bad commit has no parent in this repository, so nothing can be good");
  return commit_line(*repo, oldest, bad);
}

ProbeTimes BisectSession::times() const {
  const ProbeTimes own = mean_times(ledger.runs(), &MarkedRun::run);
  const ProbeTimes stored = mean_times(timed_, std::identity{});
  return {own.launch ? own.launch : stored.launch, own.build ? own.build : stored.build};
}

}  // namespace evalbisect
