#pragma once

#include <limits>
#include <memory>
#include <optional>

#include "workflow/bisect/launcher.h"

namespace evalbisect {

// Mean seconds, from the runs that have been timed.
struct ProbeTimes {
  std::optional<double> launch;  // From start-up to the last answer.
  std::optional<double> build;
};

// What the stages of one search share.
struct BisectSession {
  // Throws InputError.
  BisectSession(const BisectOptions& chosen, const Store& runs, Ledger::Mode mode);

  // The line that the options describe. Nothing if a good end has still to be found by launching.
  std::optional<SearchLine> first_line() const;

  // The first-parent commits from `steps` before the bad end, or from the oldest there is.
  SearchLine line_back(size_t steps) const;

  // This search's own probes once there are any, else the recipe's stored runs.
  ProbeTimes times() const;

  const BisectOptions& options;
  const Store& store;
  fs::path repo_dir;
  std::unique_ptr<Repository> repo;  // Null if there is none.
  Launcher launcher;
  std::optional<Launcher> commit_launcher;  // For the options' `commit_cell`.
  std::optional<SearchLine> candidates;
  std::string good, bad;  // Commits, where commits are searched; `good` may be empty.
  Ledger ledger;

  double started;
  double deadline = std::numeric_limits<double>::infinity();
  size_t built_ahead = 0;

 private:
  std::string named_commit() const;  // The recipe's, else HEAD.
  std::optional<SearchLine> read_candidates() const;
  std::string identity() const;

  std::vector<Run> timed_;
};

}  // namespace evalbisect
