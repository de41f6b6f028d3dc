#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "search/evidence.h"
#include "search/steering.h"

// All that is known of one range that may hold one break. Commits are counted from its good end.
namespace evalbisect {

struct CommitRecord {
  bool unbuildable = false;
  int ran = 0;  // Launches that did not fail in another way than the symptom.
  int failed_otherwise = 0;
  int patience = 2;  // So many more of those than of the others make it untestable.
  int passed = 0;    // Launches by reading.
  int showed = 0;
  bool past_passed = false;  // By a stored run or a CI job.
  bool past_showed = false;

  bool tried() const { return unbuildable || ran + failed_otherwise > 0; }
  bool testable() const {
    return !unbuildable && (failed_otherwise == 0 || (ran > 0 && failed_otherwise < ran + patience));
  }

  // Untestable on the word of few launches, which may have been the node's fault.
  bool deserves_retry() const {
    return !unbuildable && ran == 0 && failed_otherwise > 0 && failed_otherwise < patience;
  }
};

// Values of the first bad commit, as in CulpritPrior, that no testable commit separates.
struct SuspectGroup {
  std::size_t first = 0;
  std::size_t last = 0;
  double mass = 0;
};

// The controlled experiment on the leader, as far as it has come.
struct ProofProgress {
  struct Machine {
    bool passed = false;  // The parent did, or the bad end without the leader.
    bool showed = false;  // The leader did.
  };

  std::map<std::size_t, Machine> machines;
  bool passed_then_showed = false, showed_then_passed = false, parent_passed = false;
  bool brief = false;  // One order will do, and no revert.
  bool can_revert = false, revert_owed = false, revert_failed = false;
  RevertTest revert = RevertTest::kNotTried;

  void add(std::size_t machine, bool showed);
  bool orders_done() const {
    return brief ? passed_then_showed || showed_then_passed : passed_then_showed && showed_then_passed;
  }
  bool done() const { return orders_done() && parent_passed && !revert_owed; }
};

struct BisectState {
  std::size_t commits = 1;
  std::size_t launches_allowed = 0;

  SymptomEvidence evidence;
  std::vector<MovedStretch> moved;
  CulpritPosterior posterior;
  double steady = 1;             // The chance that every launch tells the truth.
  double intermittent = 0;       // That the fault spares some launches.
  std::vector<double> sickness;  // By machine: the chance that it is at fault itself.
  std::vector<CommitRecord> records;
  std::optional<std::size_t> last_machine;
  bool only_clean = false;  // Reused builds have misled.

  SuspectGroup leader;
  double doubt = 1;  // The chance that the leader is wrong, over the chance that the caller accepts.
  std::vector<BisectProbe> required;   // They must come before anything else.
  std::vector<BisectProbe> owed;       // Besides the proof, before the leader may be named.
  bool convinced = false;              // Nothing but those and the proof is missing.
  std::optional<ProofProgress> proof;  // Once the leader is likely enough to be worth clean builds.

  std::optional<std::size_t> split;  // A commit between two drops, on either side of which to search.
  bool several_drops = false;        // Likely, but not sure enough to split.

  BisectStatus status;

  bool blames() const { return leader.last > 0 && leader.first <= commits; }

  // The last commit that is only known to pass, and the first known to fail, as plain bisection has them.
  std::pair<std::size_t, std::size_t> plain_range() const;
};

BisectState assess_search(const BisectProblem& problem, std::span<const BisectObservation> seen);

// Sets the leader and what follows from it: the verdict, or what is still required.
void conclude_search(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                     BisectState& state);

// The probes that `slots` slots should run, some of which may be under way. The free ones are on `machines`.
std::vector<BisectProbe> plan_probes(const BisectState& state, std::size_t slots,
                                     const std::vector<std::size_t>& running,
                                     std::span<const std::size_t> machines, std::span<const double> costs);

// What may follow a probe, likeliest first.
std::vector<BisectProbe> plan_builds(const BisectState& state, const BisectProbe& probe, std::size_t count);

}  // namespace evalbisect
