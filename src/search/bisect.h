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

struct RangeSearch;

struct ProbeOptions {
  std::size_t slots = 1;             // How many probes may run at once, those running included.
  std::vector<std::size_t> running;  // The commits of the probes under way.
  std::vector<std::size_t>
      machines;  // Where there is room, once for each launch that fits. Empty: on machine 0.
  // By commit, 0..commits: the time to launch it, plus the time to build it unless that is cached. Positive,
  // in any unit. Empty means all alike.
  std::vector<double> costs;
};

// A snapshot: it keeps no reference to its arguments, and is safe to share between threads.
class Bisection {
 public:
  // Throws std::invalid_argument for a commit outside the range, or settings that make no sense.
  Bisection(const BisectProblem& problem, std::span<const BisectObservation> seen);

  const BisectStatus& status() const { return status_; }

  // The probes to start now, most useful first. With nothing running it is empty only once finished;
  // otherwise it may leave slots free until a running probe reports.
  std::vector<BisectProbe> next(const ProbeOptions& options = {}) const;

  // Says when a probe from next() has answered enough.
  ProbeStopper stopper(const BisectProbe& probe) const;

  // Up to about `count` probes worth building while `probe` runs, likeliest first. Lower
  // their costs once built, and next() will prefer them to their neighbours.
  std::vector<BisectProbe> likely_after(const BisectProbe& probe, std::size_t count = 2) const;

 private:
  std::size_t mirror(std::size_t commit) const { return find_fix_ ? commits_ - commit : commit; }
  std::size_t inward(std::size_t commit) const;  // In the range being searched.
  BisectProbe outward(const BisectProbe& probe) const;

  std::size_t commits_;
  bool find_fix_;
  std::shared_ptr<const RangeSearch> search_;
  BisectStatus status_;
};

}  // namespace evalbisect
