#include "workflow/bisect/search.h"

#include "base/error.h"
#include "workflow/bisect/dependency_lines.h"
#include "workflow/bisect/past.h"

namespace evalbisect {

Search::Search(const BisectOptions& chosen, Launcher& launcher, const Store& store, bool preview)
    : options(chosen),
      session(launcher, store,
              {.origin = "bisect",
               .max_launches = chosen.max_launches,
               .deadline = chosen.deadline,
               .quiet = true}),
      stored_times_(costs_of(store.runs({.name = chosen.cell.name}))) {
  const Pins& pins = options.cell.pins;
  if (!pins.repo.empty()) repo = std::make_unique<Repository>(pins.repo);
  if (!repo && options.candidates.empty() && options.source.empty())
    throw InputError(
        "there is nothing to search: pass --repo or --candidates, or give the recipe a 'source'");
  given = options.source.empty() ? read_candidates() : read_source();
  if (!pins.patch.empty() && !options.commit_cell.value_or(options.cell).needs_checkout())
    throw InputError("--patch needs a recipe that runs from ${SOURCE}");
  if (options.commit_cell && (options.candidates.empty() || !repo))
    throw InputError("--commit-recipe needs --candidates and --repo");
  if (!given) {
    good = options.good.empty() ? "" : repo->resolve(options.good);
    bad = repo->resolve(!options.bad.empty() ? options.bad : pins.commit.empty() ? "HEAD" : pins.commit);
  }
  // Budgets, jobs and confidence are no part of a job's identity, so that a search can go on with others.
  const Experiment end =
      pinned_at(options.cell, given ? given->points[given->bad_end()] : SearchPoint{bad, bad});
  session.open_job(dump_json({end.trial_key(), end.gate, end.questions.order_seed, end.questions.fingerprint,
                              given ? given->points[given->good_end()].name : good}),
                   preview ? Session::Resume::kPreview : Session::Resume::kSearch, options.fresh);
  resumed_runs = runs().size();
}

// The search stops a probe, not the gate, and every probe sends the same questions in the same order.
Experiment Search::pinned_at(Experiment cell, const SearchPoint& point) const {
  cell.gate.early_stop = false;
  cell.expect.reset();
  if (!cell.questions.order_seed) cell.questions.order_seed = 1;
  if (!cell.needs_checkout()) cell.pins.patch.clear();
  cell.pins.repo = options.cell.pins.repo;
  return session.launcher.pin(experiment_at(std::move(cell), point));
}

Experiment Search::probe_of(const Experiment& cell, const SearchLine& line) {
  return session.identify(pinned_at(cell, line.points[line.bad_end()]));
}

const std::deque<ProbeRun>& Search::runs() {
  for (Run& run : session.runs(runs_.size())) runs_.push_back(ProbeRun::load(std::move(run), item_rows));
  return runs_;
}

std::optional<SearchLine> Search::read_candidates() const {
  const Experiment& cell = options.cell;
  // Otherwise every probe would launch the same thing.
  if (options.candidates.empty()) {
    if (cell.uses_commit()) return std::nullopt;
    throw InputError(cell.label() + ": the recipe uses neither ${SOURCE} nor ${COMMIT}, and has no 'build'");
  }
  if (!cell.uses_candidate()) throw InputError(cell.label() + ": the recipe does not use ${CANDIDATE}");
  SearchLine line = candidate_line(options.candidates, options.good, options.bad, options.fix);
  if (!repo || !cell.uses_commit()) return line;
  // A recipe that needs a checkout too gets the one that it names, else each candidate's own.
  for (SearchPoint& point : line.points) {
    point.commit =
        repo->resolve(cell.pins.commit.empty() ? commit_of_candidate(*repo, point.candidate).value_or("HEAD")
                                               : cell.pins.commit);
  }
  return line;
}

SearchLine Search::read_source() const {
  if (!options.candidates.empty()) throw InputError("give either --source or --candidates, not both");
  if (options.good.empty())
    throw InputError("--source needs --good, a revision of " + options.source + " that passes");
  const Pins& pins = options.cell.pins;
  const std::string engine = repo ? repo->resolve(pins.commit.empty() ? "HEAD" : pins.commit) : "";
  const SearchPoint held{engine, engine};
  const Experiment cell = pinned_at(options.cell, held);
  SearchLine line =
      dependency_line({options.source, options.good, options.bad}, cell, held, session.launcher, options.fix);
  if (options.together.empty()) return line;
  return paired_line(line,
                     options.together == "engine" ? commit_line(*repo, options.together_good, engine)
                                                  : dependency_line({options.together, options.together_good},
                                                                    cell, held, session.launcher, false),
                     repo.get());
}

std::optional<SearchLine> Search::first_line() const {
  if (given) return given;
  const auto known = good.empty() ? last_good_commit(*this) : good;
  if (options.fix && (good.empty() || repo->is_ancestor(good, bad))) {
    throw InputError("to find a fix, --good must name a later commit than --bad");
  }
  if (!known) return std::nullopt;
  SearchLine line = commit_line(*repo, *known, bad, "", options.fix);
  if (good.empty())
    line.notes.push_back("the good end is the last commit that passed, by the store's history");
  return line;
}

SearchLine Search::line_back(size_t steps) const {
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

Session::Costs Search::times() const {
  Session::Costs own = session.costs();
  if (!own.launch_seconds) own.launch_seconds = stored_times_.launch_seconds;
  if (!own.build_seconds) own.build_seconds = stored_times_.build_seconds;
  return own;
}

}  // namespace evalbisect
