#pragma once

#include <optional>
#include <string>

#include "model/experiment.h"
#include "model/findings/bisection.h"
#include "store/store.h"
#include "trial/session.h"

namespace evalbisect {

struct BisectOptions {
  Experiment cell;        // Its pins give the repository and any patch.
  std::string good, bad;  // Revisions, or lines of `candidates`. An empty one is chosen here.
  fs::path candidates;    // Empty: search commits.
  bool fix = false;       // The first candidate is the bad one. Commits say so by their order.
  std::optional<Experiment> commit_cell;  // For the commits between two candidates, if not `cell`.
  bool between_candidates = true;
  std::string source;  // Search this dependency's revisions, with the engine held.
  std::string together,
      together_good;    // "engine" or another dependency that moves with it, and where that starts.
  bool descend = true;  // Go on inside a merge or a dependency, or between two candidates.

  std::string test;  // Whose imported results count. Empty: the recipe's name.
  bool use_history = true;
  bool fresh = false;  // Set aside the trials of earlier calls.

  bool build_ahead = true;
  size_t jobs = 0;  // 0: as many as the runner has room for.

  double confidence = 0.99;
  size_t max_launches = 150;   // For the whole search, earlier calls included.
  double deadline = HUGE_VAL;  // On the clock of now().

  // `evalbisect run RECIPE` with the options that select this cell, to start the command that reproduces the
  // fault. Empty leaves that command out.
  Strings run_command, commit_run_command;
};

// Searches, or goes on with the same search where an earlier call left it.
// After a signal it returns what it has, marked as interrupted. Throws InputError.
BisectResult run_bisect(const BisectOptions& options, Launcher& launcher, const Store& store);

// What run_bisect() would search and what that should cost. Launches and builds nothing.
BisectForecast forecast_bisect(const BisectOptions& options, Launcher& launcher, const Store& store);

}  // namespace evalbisect
