#pragma once

#include <optional>
#include <string>

#include "result/bisection.h"
#include "store/store.h"
#include "trial/cell.h"

namespace evalbisect {

struct BisectOptions {
  Cell cell;
  fs::path repo;                    // Empty: the recipe's `source.repo`, if it has one.
  std::string good, bad;            // Revisions, or lines of `candidates`. An empty one is chosen here.
  fs::path candidates;              // Empty: search commits.
  bool fix = false;                 // The first candidate is the bad one. Commits say so by their order.
  std::optional<Cell> commit_cell;  // For the commits between two candidates, if not `cell`.
  bool descend = true;              // Go on inside a merge, or between two candidates.

  std::string test;  // Whose imported results count. Empty: the recipe's name.
  bool use_history = true;
  bool fresh = false;  // Set aside the trials of earlier calls.

  fs::path patch;
  bool clean_builds = false;
  bool build_ahead = true;
  size_t jobs = 1;

  double confidence = 0.99;
  size_t max_launches = 150;          // For the whole search, earlier calls included.
  std::optional<double> max_seconds;  // For this call.

  // `evalbisect run RECIPE` with the options that select this cell, to start the command that reproduces the
  // fault. Empty leaves that command out.
  Strings run_command, commit_run_command;
};

// Searches, or goes on with the same search where an earlier call left it. Progress goes to standard error.
// After a signal it returns what it has, marked as interrupted. Throws InputError.
BisectResult run_bisect(const BisectOptions& options, const Store& store);

// What run_bisect() would search and what that should cost. Launches and builds nothing.
BisectForecast forecast_bisect(const BisectOptions& options, const Store& store);

}  // namespace evalbisect
