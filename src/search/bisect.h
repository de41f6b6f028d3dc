#pragma once

// The search for the commit that broke or fixed something, with no git, clock or I/O. Everything follows from
// the problem and the observations so far, so resuming is loading them again:
//
//   while (true) {
//     const Bisection search(problem, seen);
//     if (search.status().finished) return search.status();
//     const BisectProbe probe = search.next().front();
//     ProbeStopper stopper = search.stopper(probe);
//     seen.push_back(launch(probe, stopper));  // Calls stopper.add() for each answer until stopper.done().
//   }
//
// Every probe of one search must send the same questions in the same shuffled order, from its start: a short
// probe is compared with the same first questions of the good end.

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "search/bisect_types.h"
#include "search/stopper.h"

namespace evalbisect {

struct BisectState;

struct ProbeOptions {
  std::size_t slots = 1;             // How many probes may run at once, those running included.
  std::vector<std::size_t> running;  // The commits of the probes under way.
  // By commit, 0..commits: the time to launch it, plus the time to build it unless that is cached. Positive,
  // in any unit. Empty means all alike.
  std::vector<double> costs;
};

// A snapshot: it keeps no reference to its arguments, and is safe to share between threads.
class Bisection {
 public:
  // Throws std::invalid_argument for a commit outside the range, or settings that make no sense.
  Bisection(const BisectProblem& problem, std::span<const BisectObservation> seen);

  const BisectStatus& status() const;

  // The probes to start now, most useful first. With nothing running it is empty only once finished;
  // otherwise it may leave slots free until a running probe reports.
  std::vector<BisectProbe> next(const ProbeOptions& options = {}) const;

  // Says when a probe from next() has answered enough.
  ProbeStopper stopper(const BisectProbe& probe) const;

  // Up to `count` commits worth building while `probe` runs, likeliest first. None has been tried yet. Lower
  // their costs once built, and next() will prefer them to their neighbours.
  std::vector<std::size_t> likely_after(const BisectProbe& probe, std::size_t count = 2) const;

 private:
  std::shared_ptr<const BisectState> state_;
};

}  // namespace evalbisect
