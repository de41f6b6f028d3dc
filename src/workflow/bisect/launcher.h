#pragma once

#include <atomic>
#include <optional>
#include <stop_token>

#include "eval/exam.h"
#include "search/stopper.h"
#include "trial/source.h"
#include "workflow/bisect/bisect.h"
#include "workflow/bisect/ledger.h"
#include "workflow/bisect/line.h"

namespace evalbisect {

struct ProbeOrder {
  SearchPoint point;
  size_t questions = 0;  // With 0, the stack is only started.
  ProbeStopper stopper;
  Json tag;
};

// What another thread may watch.
struct ProbeProgress {
  std::atomic<bool> prepared = false;  // It has its tree, if it needs one.
  std::atomic<bool> serving = false;
  std::atomic<size_t> answered = 0;
};

// Launches and builds one cell at any point. build() and launch() may run in several threads at once.
class Launcher {
 public:
  // `repo` may be empty. Throws InputError.
  Launcher(Cell cell, fs::path repo, const BisectOptions& options, const Store& store);

  const Cell& cell() const { return cell_; }
  size_t questions() const { return exam_.rows().size(); }
  bool uses_commit() const;
  bool uses_candidate() const;

  // A hash of all that decides a probe's result, besides its point.
  const std::string& identity() const { return identity_; }
  std::string trial_key(const SearchPoint& point) const;

  // The stored run in full, if it asked the same questions on the same hardware and, where `exactly`, was
  // launched as a probe of `point` would be. Throws InputError.
  std::optional<MarkedRun> load_comparable(const Run& run, const SearchPoint& point, bool exactly) const;

  bool builds() const { return !cell_.recipe.tree["build"].is_null(); }
  bool installs_candidate() const;                    // Its build does, so a commit would change nothing.
  bool builds_in_place() const { return in_place_; }  // If not, two builds cannot exist side by side.
  bool needs_new_build(const Repository* repo, const SearchPoint& before, const SearchPoint& point) const;
  bool is_built(const SearchPoint& point) const;

  // True if the build had to run. Throws as prepare_checkout() does.
  bool build(const SearchPoint& point, const std::stop_token& stop) const;

  void check(const SearchPoint& point) const;  // Throws InputError for what would stop its launch.

  // Every ending is a run, a stop request included. Throws InputError.
  MarkedRun launch(ProbeOrder order, ProbeProgress& progress, const std::stop_token& stop) const;

 private:
  Target target_of(const SearchPoint& point) const;
  BuildSpec build_of(const SearchPoint& point) const { return build_spec(cell_.recipe, target_of(point)); }

  Cell cell_;
  fs::path repo_;
  const BisectOptions& options_;
  const Store& store_;
  Exam exam_;
  std::string series_, identity_;
  mutable std::atomic<bool> in_place_ = true;
};

}  // namespace evalbisect
