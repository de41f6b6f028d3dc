#pragma once

#include <atomic>
#include <list>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "trial/launcher.h"
#include "workflow/bisect/line.h"

namespace evalbisect {

// Knows which points of a line still need a build, and builds the likely next ones while a probe runs. Call
// it from one thread.
class LineBuilder {
 public:
  // `tried` are the points whose builds may be in the cache. `repo` may be null if the points have no
  // commits.
  LineBuilder(Launcher& launcher, const Experiment& probe, const Repository* repo, const SearchLine& line,
              const std::vector<size_t>& tried);

  size_t distinct_builds() const { return builds_.size(); }  // 0 if nothing is ever built.
  size_t missing_builds(size_t first, size_t last) const;    // Among these points, inclusive.
  size_t built_ahead() const { return built_ahead_; }

  // By point: how many builds' time it will take to get it ready.
  std::vector<double> waits(double build_seconds) const;

  void note_built(size_t point);

  struct Order {
    size_t point = 0;
    Experiment experiment;

    // It shares no build with its neighbours.
    bool is_special() const { return experiment.build.fresh || !experiment.pins.reverted.empty(); }
  };

  // Builds these in turn in the background, `workers` at a time, unless that is under way.
  void build_ahead(std::vector<Order> orders, size_t workers);

  // Frees the trees for these probes: a build that none of them needs is abandoned.
  void make_way_for(const std::vector<Order>& probes);

 private:
  enum class State { kMissing, kBuilding, kBuilt, kFailed };

  struct Worker {
    std::string build;  // The one under way.
    double started = 0;
    bool idle = false;
    std::jthread thread;
  };

  std::string name_of_build(const Order& order) const;
  void work(Worker& worker, const std::stop_token& stop);

  bool needs_new_build(const Repository* repo, const SearchPoint& before, const SearchPoint& point) const;

  Launcher& launcher_;
  const Experiment& probe_;
  const SearchLine& line_;
  std::vector<size_t> build_of_;  // By point. Neighbours share a build if no input changes between them.

  mutable std::mutex mutex_;
  std::vector<State> builds_;
  std::set<std::string> special_;  // Those that have been begun.
  std::vector<Order> queue_;
  std::atomic<size_t> built_ahead_ = 0;
  std::list<Worker> workers_;
};

}  // namespace evalbisect
