#pragma once

#include <memory>
#include <string>
#include <vector>

#include "model/runner_settings.h"
#include "runner/supervision/supervised.h"

namespace evalbisect {

// How much of a fleet a launch takes.
struct FleetSize {
  int nodes = 1, gpus_per_node = 0;
};

// The Slurm job that this process is in, or else one of its own. That one is cancelled, even while it is
// still queued, when this is destroyed or the process dies.
class Allocation {
 public:
  // Waits in the queue. Throws std::runtime_error and Interrupted.
  Allocation(const RunnerSettings& settings, FleetSize size);

  struct SlurmNode {
    Host host;
    std::string address;
  };
  const std::vector<SlurmNode>& nodes() const { return nodes_; }

  // False if asking anew would give more of what `size` needs.
  bool suits(FleetSize size) const;

  // Empty while the job runs, and when the controller cannot be asked. Throws Interrupted.
  std::string trouble() const;

 private:
  void request(const RunnerSettings& settings, FleetSize size);
  void join_spur_job(const RunnerSettings& settings);

  std::unique_ptr<Supervised> keeper_;
  std::string job_;
  FleetSize size_;
  bool chose_gpus_ = false;
  std::vector<SlurmNode> nodes_;
};

}  // namespace evalbisect
