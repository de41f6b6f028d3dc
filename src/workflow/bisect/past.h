#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "workflow/bisect/observations.h"
#include "workflow/bisect/search.h"

// What the store and the repository say before anything is launched.
namespace evalbisect {

struct LinePast {
  std::deque<ProbeRun> runs;
  std::vector<PlacedRun> placed;  // They point into `runs`.
  // Passes of the good end under other flags, variables or installations. They are no evidence about commits.
  std::vector<PlacedRun> other_passes;
  std::vector<PastResult> results;
  std::vector<double> suspicion;  // By point; empty if all are alike.
};

// Whether a run is a trial of the identified `probe` at this point.
bool ran_at(const Run& run, const Experiment& probe, const SearchPoint& point);

LinePast past_of_line(const Search& search, const Experiment& probe, const SearchLine& line);

// The nearest first-parent ancestor of the bad end where this recipe, or its imported test, mostly passed.
std::optional<std::string> last_good_commit(const Search& search);

}  // namespace evalbisect
