#pragma once

#include <cmath>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "store/store.h"
#include "trial/launcher.h"

namespace evalbisect {

struct SessionOptions {
  std::string origin;              // The command, for Run::origin.
  int tries = 3;                   // Of each launch, against faults of the machine.
  size_t max_launches = SIZE_MAX;  // For the whole job, earlier calls included.
  double deadline = HUGE_VAL;      // On the clock of now(). It also ends a build or a start-up.
  bool quiet = false;
  std::optional<double> keep_for;
};

// The only caller of Launcher::launch(). It alone retries, keeps the budgets and runs launches side by side.
//
// A job is one nightly or search, over however many calls. Each run names its job, so there is no journal to
// fall out of step with the store, and resuming is asking for the same runs again.
class Session {
 public:
  Session(Launcher& outside, const Store& records, SessionOptions options);

  enum class Resume {
    kSearch,   // Throws InputError if another process has the same job.
    kNightly,  // Only a recent job, and beside another process it stands alone.
    kPreview,  // Changes nothing.
  };

  // `identity` is all that makes two calls the same job. With `fresh`, earlier runs are set aside for good.
  void open_job(const std::string& identity, Resume how, bool fresh);
  void close_job();  // The same command starts a new one.

  // As the launcher's, but a runner that stays out of reach becomes the experiment's `obstacle`.
  Experiment identify(Experiment experiment);

  // The job's runs, oldest first, from the one at `first` on.
  std::vector<Run> runs(size_t first = 0) const;

  // For each evaluation the nth of those that are evidence for it, else a new run; they share launches. A run
  // that is no evidence means that the tries are spent or the session stopped, and nothing that it stopped
  // before the launch.
  std::vector<std::optional<Run>> obtain(std::vector<Evaluation> evaluations);

  // The same for one, and for as many more as its gate asks for. Advances `nth` past them.
  std::optional<Run> obtain_verdict(Evaluation evaluation, size_t& nth);

  // New runs side by side, each known by the caller's label.
  struct Finished {
    size_t label = 0;
    std::optional<Run> run;
  };
  void start(size_t label, Evaluation evaluation);
  std::optional<Finished> wait(double seconds);  // Throws what the launch threw.
  void cancel();                                 // Ends them all.
  std::vector<size_t> running() const;
  bool building() const;
  std::string activity() const;  // For the status line.

  std::string stop_reason() const;  // Why nothing more will be launched. Empty while something may.
  bool out_of_time() const;

  struct Costs {
    size_t launches = 0, resumed_launches = 0, questions = 0, builds = 0;
    std::optional<double> launch_seconds, build_seconds;  // Means.
  };
  Costs costs() const;

  Launcher& launcher;
  const Store& store;

 private:
  struct Worker {
    size_t label = 0;
    LaunchProgress progress;
    std::future<std::optional<Run>> result;
    std::jthread thread;
  };

  std::vector<std::optional<Run>> launch(std::vector<Evaluation> evaluations, LaunchProgress& progress);
  void pause_after(int faults) const;

  SessionOptions options_;
  std::string job_;
  fs::path record_;
  Fd lock_;
  size_t resumed_launches_ = 0;
  mutable std::mutex mutex_;
  std::vector<Run> runs_;
  std::list<Worker> workers_;
};

// Of any runs.
Session::Costs costs_of(const std::vector<Run>& runs);

}  // namespace evalbisect
