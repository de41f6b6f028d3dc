#pragma once

#include <deque>
#include <string>
#include <vector>

#include "result/fingerprint.h"
#include "stats/answers.h"
#include "store/store.h"

namespace evalbisect {

// A finished run, with its answers as the search takes them.
struct MarkedRun {
  Run run;
  std::vector<SentAnswer> answers;
  std::optional<Fingerprint> fingerprint;

  static MarkedRun load(const fs::path& dir);  // Throws InputError.

  bool launched() const { return run.outcome != Outcome::kBuildFailed && !run.processes.empty(); }
  bool built() const { return fs::exists(fs::path(run.dir) / "logs/build.log"); }
};

// The trials of one search. There is no journal to fall out of step with the store: each trial's run.json
// names its search, so a trial is on record exactly when its run is finished.
class Ledger {
 public:
  enum class Mode {
    kNone,    // Changes nothing, and starts empty.
    kRead,    // Changes nothing.
    kResume,  // Locks the search.
    kFresh,   // Locks it, and sets its earlier trials aside for good.
  };

  // `identity` is all that makes two calls the same search. Throws InputError if another process has it
  // locked.
  Ledger(const Store& store, const std::string& identity, Mode mode);

  // For Run::search. `trial` is equal for trials that launch the same thing.
  Json tag(const std::string& trial) const { return {{"id", id_}, {"trial", trial}}; }
  static std::string trial_of(const MarkedRun& marked);

  void add(MarkedRun marked) { runs_.push_back(std::move(marked)); }
  const std::deque<MarkedRun>& runs() const { return runs_; }  // Oldest first. They never move.

  size_t resumed_runs() const { return resumed_runs_; }  // The first so many are from earlier calls.
  size_t launches() const;
  size_t resumed_launches() const { return resumed_launches_; }

 private:
  std::string id_;
  Fd lock_;
  std::deque<MarkedRun> runs_;
  size_t resumed_runs_ = 0, resumed_launches_ = 0;
};

}  // namespace evalbisect
