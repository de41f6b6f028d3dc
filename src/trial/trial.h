#pragma once

#include "recipe/plan/variables.h"
#include "store/store.h"
#include "trial/launcher.h"

namespace evalbisect {

// Launches on real machines, and talks to the real terminal.
class RealLauncher : public Launcher {
 public:
  explicit RealLauncher(const Store& store) : store_(store) {}

  Experiment pin(Experiment experiment) override;
  Experiment identify(Experiment experiment) override;
  Strings machines(const Experiment& experiment) override;
  std::optional<std::string> revert_patch(const Pins& pins, const std::string& commit) const override;
  std::map<std::string, SourceRecord> sources(const Experiment& experiment) const override;
  std::string submodule_history(const Pins& pins, const std::string& path, const Strings& commits) override;
  Strings releases(const Experiment& experiment, const std::string& package) override;
  void hold_image(const Run& run) override;
  std::vector<Run> launch(const LaunchOrder& order, LaunchProgress& progress) override;
  Built build(const Experiment& experiment, const std::stop_token& stop) override;
  bool is_built(const Experiment& experiment) override;
  bool is_build_input(const Experiment& experiment, const std::string& path) const override;
  bool builds_in_place() const override { return builds_in_place_; }
  void say(const std::string& line) override;
  void warn(const std::string& line) override;
  void show_status(const std::string& line) override;

 private:
  const Store& store_;
  std::atomic<bool> builds_in_place_ = true;
  std::atomic<double> queued_ = 0;  // Seconds spent reaching runners, for the next launch to record.

  friend class Launch;
};

// With no commit named, a recipe that runs from a checkout tests the working tree: HEAD, with its edits as a
// patch. Throws InputError.
Experiment with_working_tree(Experiment experiment, const Store& store);

// Those that a test command may name, with stand-ins for what only a launch knows. Throws InputError.
Variables preview_variables(const Experiment& experiment);

// Checks the recipe's dataset, and fills in what is left to it. It downloads nothing. Throws InputError.
void settle_questions(Experiment& experiment);

// Also finds the protocol and rows. Throws InputError.
void pin_questions(Experiment& experiment);

// Scores a server that is already up. The experiment has no services, and its pins only name the base.
Run evaluate_remote(const std::string& url, Experiment experiment, const std::vector<Run>& baseline_runs,
                    const Store& store);

}  // namespace evalbisect
