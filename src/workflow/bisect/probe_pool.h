#pragma once

#include <future>
#include <list>
#include <optional>
#include <thread>
#include <vector>

#include "workflow/bisect/launcher.h"

namespace evalbisect {

// The probes under way, each in a thread. Destroying it ends them.
class ProbePool {
 public:
  struct Finished {
    size_t point = 0;
    MarkedRun marked;
  };

  // Launches after `delay` seconds.
  void start(const Launcher& launcher, size_t point, ProbeOrder order, double delay);

  std::vector<size_t> running() const;
  bool building() const;         // Some probe has yet to get its tree.
  std::string activity() const;  // For the status line.

  // A probe that has ended, waiting up to `seconds` for one. Throws what its trial threw.
  std::optional<Finished> take(double seconds);

  // Ends them all, and gives the runs that they left.
  std::vector<Finished> cancel();

 private:
  struct Worker {
    size_t point = 0;
    ProbeProgress progress;
    std::future<MarkedRun> result;
    std::jthread thread;
  };

  std::list<Worker> workers_;
};

}  // namespace evalbisect
