#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/run.h"
#include "trial/site.h"

namespace evalbisect {

// One launch on its runner: a host, GPUs and a waiting supervisor for each process, with the image and the
// build in place. Destroying it stops whatever was started, and waits until the GPUs are free.
class Deployment {
 public:
  // Reaches the fleet, which may wait in Slurm's queue. Like the other members, it throws Interrupted and,
  // for the machines' faults, std::runtime_error.
  explicit Deployment(const Experiment& experiment);  // Identified, and it must outlive this.

  // Takes hosts and GPUs, and brings the images there. Throws BuildFailed for a commit that has no image.
  void prepare(const fs::path& logs);

  // Brings a built tree to every host.
  void deliver(const Checkout& checkout);

  // Plans for these hosts, with their free ports and GPU masks. Roles on several hosts get their scratch
  // folder in `store`.
  Plan resolve(PlanContext& context, const fs::path& store);

  // Starts one process of that plan.
  Supervised& start(const PlannedProcess& process);

  // Once the stack serves: a server that was given GPUs and has taken none of their memory; empty if none.
  std::string server_off_its_gpus();

  // Stops every process, and then says who still holds memory of their GPUs; empty if nobody does.
  std::string stop_and_find_neighbours();

  // The output of a command that runs as the plan's first server does. Safe beside the other members.
  std::string output_of(const Strings& argv, const Plan& plan) const;

  // Hosts, hardware and image, as far as they are known by now.
  Surroundings surroundings() const;
  std::vector<ProcessRecord> records(const Plan& plan) const;
  Image image() const;  // The experiment's own.
  Strings image_notes() const;

  // For a sentence: "decode-1 on node3" where there is a choice of processes and hosts, else "decode".
  std::string describe(const PlannedProcess& process) const;

  // What has happened to the allocation, a host or a connection; empty if all is well.
  std::string trouble() { return placement_ ? placement_->trouble() : fleet_->trouble(); }

 private:
  ContainerSpec container_of(const PlannedProcess& process) const;
  void check_scratch(const Plan& plan);

  const Experiment& experiment_;
  const RunnerSettings& settings_;
  Plan preview_;
  std::vector<Demand> demands_;
  std::shared_ptr<Fleet> fleet_;
  std::vector<const Fleet::Member*> used_;
  std::map<std::string, const Fleet::Member*> hosts_;  // By process.
  std::map<std::string, Image> images_;                // By process.
  // In the order of starting: each server with GPUs, and the MiB that those which share them had taken by
  // then.
  std::vector<std::pair<Placement::Seat*, double>> gpu_users_;
  fs::path scratch_, cache_;
  Strings inputs_, peers_;
  std::string model_;
  std::optional<Placement> placement_;
};

}  // namespace evalbisect
