#pragma once

// All that a Bisection knows, with commits counted from the good end.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "search/bisect.h"
#include "search/evidence.h"
#include "search/steering.h"

namespace evalbisect {

struct CommitRecord {
  bool unbuildable = false;
  int ran = 0;  // Launches that did not fail in another way than the symptom.
  int failed_otherwise = 0;
  int clean = 0;  // Launches by reading.
  int showed = 0;
  bool past_clean = false;  // By a stored run or a CI job.
  bool past_showed = false;

  bool tried() const { return unbuildable || ran + failed_otherwise > 0; }
  bool testable() const {
    return !unbuildable && (failed_otherwise == 0 || (ran > 0 && failed_otherwise < ran + 2));
  }
  // Untestable on the word of one launch, which may have been the node's fault.
  bool deserves_retry() const { return !unbuildable && ran == 0 && failed_otherwise == 1; }
};

// Values of the first bad commit, as in CulpritPrior, that no testable commit separates.
struct SuspectGroup {
  std::size_t first = 0;
  std::size_t last = 0;
  double mass = 0;
};

struct BisectState {
  std::size_t commits = 1;
  bool find_fix = false;
  std::size_t launches_allowed = 0;
  SymptomEvidence evidence;
  std::vector<MovedStretch> moved;
  CulpritPosterior posterior;
  std::vector<CommitRecord> records;
  SuspectGroup leader;
  double doubt = 1;  // The chance that the leader is wrong, over the chance that the caller accepts.
  std::optional<BisectProbe> required;   // An end, which must come before anything else.
  std::vector<std::size_t> unconfirmed;  // The launches still owed before the leader may be named.
  bool convinced = false;                // Nothing but those is missing.
  BisectStatus status;

  // Between the caller's numbering and ours, either way.
  std::size_t mirror(std::size_t commit) const { return find_fix ? commits - commit : commit; }
  // The caller's answer if our first bad commit is `commit`: a fix is the good neighbour of the last bad one.
  std::size_t answer(std::size_t commit) const { return find_fix ? commits + 1 - commit : commit; }
};

BisectState assess_search(const BisectProblem& problem, std::span<const BisectObservation> seen);

// Sets the leader and what follows from it: the verdict, or what is still required.
void conclude_search(const BisectProblem& problem, BisectState& state);

// The probes that `slots` free slots should run, and the commits that may follow one. Both in our numbering.
std::vector<BisectProbe> plan_probes(const BisectState& state, std::size_t slots,
                                     std::span<const double> costs);
std::vector<std::size_t> plan_builds(const BisectState& state, const BisectProbe& probe, std::size_t count);

}  // namespace evalbisect
