#pragma once

#include <atomic>
#include <functional>
#include <stop_token>

#include "model/baseline.h"
#include "model/run.h"
#include "stats/send_order.h"

namespace evalbisect {

// One experiment to be scored, which makes one run.
struct Evaluation {
  Experiment experiment;  // Pinned.
  Reference reference;
  StopRule stop_when;  // A run that it stops is `inconclusive`, unless its gate had already failed it.
  size_t nth = 0;      // For Session::obtain().
  // Adds what only the workflow knows to the judged run, which never changes once it is stored.
  std::function<void(Run&)> annotate;
};

struct LaunchOrder {
  std::vector<Evaluation> evaluations;  // They have the same launch_key().
  std::string origin, job;
  bool quiet = false;              // Says nothing but warnings and the status line.
  std::optional<double> keep_for;  // Once there is a verdict, the stack stays up this long or until a signal.
};

// What another thread may watch.
struct LaunchProgress {
  enum class Phase { kBuilding, kStarting, kAsking };

  std::atomic<Phase> phase = Phase::kBuilding;
  std::atomic<size_t> answered = 0;
};

// The world outside a workflow: machines, builds, and the user's terminal. Any thread may call it.
class Launcher {
 public:
  virtual ~Launcher() = default;

  // Makes the commit a hash, and finds the protocol and rows. Costs no GPU time, and throws InputError for
  // anything that would stop a launch.
  virtual Experiment pin(Experiment experiment) = 0;

  // Reaches the runner, and fills in the rest of the pins. Throws std::runtime_error and Interrupted.
  virtual Experiment identify(Experiment experiment) = 0;

  // Where an identified experiment can run side by side: the hosts of each launch that fits. May be empty.
  virtual Strings machines(const Experiment& experiment) = 0;

  // The diff that takes an earlier commit out of the pinned one. Nothing if it does not apply.
  virtual std::optional<std::string> revert_patch(const Pins& pins, const std::string& commit) const = 0;

  // Every dependency of a pinned experiment, as a run would record it.
  virtual std::map<std::string, SourceRecord> sources(const Experiment& experiment) const = 0;

  // A repository that has these commits of one of the engine's submodules. Throws std::runtime_error.
  virtual std::string submodule_history(const Pins& pins, const std::string& path,
                                        const Strings& commits) = 0;

  // Oldest first. Throws std::runtime_error.
  virtual Strings releases(const Experiment& experiment, const std::string& package) = 0;

  // From now on, the tag of that run's image means what it meant then.
  virtual void hold_image(const Run& run) = 0;

  // Builds, launches, evaluates, judges, tears down and records. Every ending is a stored run, an interrupt
  // included. The runs are those of the evaluations, in order; if the stack breaks down during one, the later
  // ones have none.
  virtual std::vector<Run> launch(const LaunchOrder& order, LaunchProgress& progress) = 0;

  enum class Built { kAlready, kNow, kFailed };
  virtual Built build(const Experiment& experiment,
                      const std::stop_token& stop) = 0;  // Throws as identify() does.
  virtual bool is_built(const Experiment& experiment) = 0;
  virtual bool is_build_input(const Experiment& experiment, const std::string& path) const = 0;
  virtual bool builds_in_place() const = 0;  // If not, two builds cannot exist side by side.

  virtual void say(const std::string& line) = 0;
  virtual void warn(const std::string& line) = 0;
  virtual void show_status(const std::string& line) = 0;
};

}  // namespace evalbisect
