#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "stats/judge.h"
#include "store/baseline_decisions.h"
#include "trial/session.h"

namespace evalbisect {

// With five, the gate has nearly all the power that it can get.
inline constexpr size_t kBaselineRuns = 5;

// Why a run may not start a baseline unless a person accepts it. Empty if it may.
std::string unfit_as_baseline(const Run& run);

bool is_clear_improvement(const Run& run, double baseline_accuracy);

// Warns if not.
bool has_whole_answers(const Run& run);

// Says which stored runs tested earlier versions of some code: unpatched, on its own ancestry, and not from
// the middle of a merged branch. Where no repository can tell, runs of the main branch and of the code's own
// branch are taken to be.
class Ancestry {
 public:
  std::vector<Run> runs_behind(const Pins& code, std::vector<Run> runs);

 private:
  std::map<std::pair<std::string, std::string>, std::set<std::string>>
      first_parents_;  // By repository and commit.
};

// Chooses from the runs of one series, oldest first. The baseline is the *first* few sound runs and does not
// roll, since a rolling one follows a slow slide down. It starts afresh only on a person's decision or a
// clear improvement, and a `run` never displaces what nightlies have set. A member that is not `whole` stays,
// since it sets the level, but takes no place.
std::vector<Run> choose_baseline(std::span<const Run> history,
                                 const std::optional<BaselineDecision>& decision,
                                 const std::function<bool(const Run&)>& whole);

struct BaselineRuns {
  std::vector<Run> runs;
  std::optional<BaselineDecision> decision;
  bool missing = false;        // Some that it names are not in the store.
  std::vector<Run> elsewhere;  // With no `runs`: its branch's, which a rebase took out of its history.
  std::string warning;
};

// The same for some code, from all the runs of a series.
BaselineRuns baseline_for(const Pins& code, const std::string& series, std::vector<Run> history,
                          const Store& store, Ancestry& ancestry);

// What to judge a pinned experiment against: the runs whose answers are whole, else what is left of the
// others. Throws as make_baseline() does.
Reference reference_of(const BaselineRuns& baseline, const Experiment& experiment);

// The same from the store, for an identified one, as it was when the session's job began.
Reference stored_reference(const Experiment& experiment, const Session& session, Ancestry& ancestry);

// Records a decision for each series among the runs. Throws InputError.
void decide_baseline(const Store& store, BaselineDecision::Kind kind, std::span<const Run> runs);

}  // namespace evalbisect
