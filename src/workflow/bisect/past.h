#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "workflow/bisect/launcher.h"
#include "workflow/bisect/observations.h"

// What the store and the repository say before anything is launched.
namespace evalbisect {

struct LinePast {
  std::deque<MarkedRun> runs;
  std::vector<PlacedRun> placed;  // They point into `runs`.
  std::vector<PastResult> results;
  std::vector<double> suspicion;  // By point; empty if all are alike.
};

// `repo` may be null for a line of candidates.
LinePast past_of_line(const BisectOptions& options, const Store& store, const Launcher& launcher,
                      const Repository* repo, const SearchLine& line);

// The nearest first-parent ancestor of `bad` where this recipe, or its imported test, mostly passed.
std::optional<std::string> last_good_commit(const BisectOptions& options, const Store& store,
                                            const Launcher& launcher, const Repository& repo,
                                            const std::string& bad);

}  // namespace evalbisect
