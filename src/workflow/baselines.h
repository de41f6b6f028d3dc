#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "stats/judge.h"
#include "trial/baseline.h"
#include "trial/session.h"
#include "workflow/sound_runs.h"

namespace evalbisect {

// The runs that are compared question by question. Later ones add little but their scores.
inline constexpr size_t kBaselineRuns = 5;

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

struct BaselineRuns {
  std::vector<Run> runs;
  std::vector<Run> later;  // Their scores even out the luck of `runs`.
  Scatter scatter;         // Of all the sound runs.
  std::optional<BaselineDecision> decision;
  bool missing = false;        // Some that it names are not in the store.
  std::vector<Run> elsewhere;  // With no `runs`: its branch's, which a rebase took out of its history.
  std::string warning;
};

// Chooses from the runs of one series, oldest first. The baseline is the *first* few sound runs and does not
// roll, since a rolling one follows a slow slide down. A member whose answers are damaged stays, since it
// sets the level, but takes no place.
BaselineRuns choose_baseline(std::span<const Run> history, const std::optional<BaselineDecision>& decision,
                             const RunReader& reader = {});

// The same for some code, from all the runs of a series.
BaselineRuns baseline_for(const Pins& code, const std::string& series, std::vector<Run> history,
                          const Store& store, Ancestry& ancestry, const RunReader& reader = {});

// What to judge a pinned experiment against: the runs whose answers are whole, else what is left of the
// others. Throws as make_baseline() does.
Reference reference_of(const BaselineRuns& baseline, const Experiment& experiment,
                       const RunReader& reader = {});

// What the store knew when a session's job began.
class StoredHistory {
 public:
  StoredHistory(const Session& session, const RunReader& reader);

  // For an identified experiment, whose series this is.
  BaselineRuns baseline(const Experiment& experiment, const std::string& series);

  // Of every other series, on the main branch. `tonight` stands in for those that have shown none yet.
  std::vector<Scatter> scatter_beside(const std::string& series,
                                      const std::map<std::string, Scatter>& tonight = {}) const;

 private:
  const Session& session_;
  const RunReader& reader_;
  Ancestry ancestry_;
  std::map<std::string, std::vector<Run>> runs_;  // Both by series.
  std::map<std::string, Scatter> scatter_;
};

// Records a decision for each series among the runs. Throws InputError.
void decide_baseline(const Store& store, BaselineDecision::Kind kind, std::span<const Run> runs);

}  // namespace evalbisect
