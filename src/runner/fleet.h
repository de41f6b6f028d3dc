#pragma once

#include <atomic>
#include <deque>
#include <memory>
#include <string>

#include "runner/machine.h"
#include "runner/providers/slurm.h"

namespace evalbisect {

// The hosts of one runner: this machine, those behind ssh, or the nodes of a Slurm allocation.
class Fleet {
 public:
  struct Member {
    Host host;
    std::string address;  // Where its servers listen. Empty for this machine.
    MachineFacts facts;
    std::atomic<int> servers{0};  // Placed there by this process.

    const std::string& name() const { return host.remote() ? host.name : facts.host; }
  };

  // Reaches every host. Throws std::runtime_error and Interrupted.
  Fleet(const RunnerSettings& settings, FleetSize size);

  std::deque<Member>& members() { return members_; }

  // The kinds of GPU, or else of CPU, that its hosts have.
  std::string kind() const;

  // Why it can no longer be used, such as a preempted job; empty if nothing is known against it.
  std::string trouble() const { return allocation_ ? allocation_->trouble() : ""; }
  bool suits(FleetSize size) const { return !allocation_ || allocation_->suits(size); }

  std::mutex placing;               // Held while a launch takes its GPUs, so that no two hold half each.
  std::atomic<int> gpu_holders{0};  // This process's launches that hold GPUs.

 private:
  std::unique_ptr<Allocation> allocation_;
  std::deque<Member> members_;
};

// The fleet for these settings. It is kept for the rest of the process, so a command queues once; an
// allocation that has ended or is too small is replaced. Safe to call from several threads. Throws as Fleet
// does.
std::shared_ptr<Fleet> open_fleet(const RunnerSettings& settings, FleetSize size);

// Announces a launch to come, so that the first allocation is large enough for it too.
void expect_launch(const RunnerSettings& settings, FleetSize size);

// Gives back the fleets when it goes out of scope. For main().
struct FleetScope {
  ~FleetScope();
};

}  // namespace evalbisect
