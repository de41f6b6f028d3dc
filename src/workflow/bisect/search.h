#pragma once

#include <deque>
#include <memory>

#include "workflow/bisect/bisect.h"
#include "workflow/bisect/line.h"
#include "workflow/bisect/observations.h"

namespace evalbisect {

// What the stages of one search share.
struct Search {
  // A preview changes nothing. Throws InputError.
  Search(const BisectOptions& chosen, Launcher& launcher, const Store& store, bool preview);

  // The line that the options describe. Nothing if a good end has still to be found by launching.
  std::optional<SearchLine> first_line() const;

  // The first-parent commits from `steps` before the bad end, or from the oldest there is.
  SearchLine line_back(size_t steps) const;

  Experiment pinned_at(Experiment cell, const SearchPoint& point) const;

  // One of the options' cells as a probe launches it: pinned and identified at the line's bad end.
  Experiment probe_of(const Experiment& cell, const SearchLine& line);

  // Where a line's commits are. Null if they are of no one repository.
  const Repository* repo_of(const SearchLine& line) const {
    return line.source.empty() && line.over != "pairs" && line.over != "packages" ? repo.get()
                                                                                  : line.repo.get();
  }

  const std::deque<ProbeRun>& runs();  // The session's. They never move.

  // Mean seconds: of this search's own probes once there are any, else of the recipe's stored runs.
  Session::Costs times() const;

  const BisectOptions& options;
  Session session;
  std::unique_ptr<Repository> repo;  // Null if there is none.
  std::optional<SearchLine> given;   // Candidates, or a dependency's revisions.
  std::string good, bad;             // Commits, where commits are searched; `good` may be empty.
  size_t resumed_runs = 0, built_ahead = 0;
  mutable ItemRows item_rows;

 private:
  std::optional<SearchLine> read_candidates() const;
  SearchLine read_source() const;

  std::deque<ProbeRun> runs_;
  Session::Costs stored_times_;
};

}  // namespace evalbisect
