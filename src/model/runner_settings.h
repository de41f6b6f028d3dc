#pragma once

#include "base/text.h"
#include "model/fields.h"

namespace evalbisect {

// A recipe's `runner` section. docs/keys.md describes the keys.
struct RunnerSettings {
  std::optional<bool> gpus;  // Nothing: as the engine's profile says.
  std::optional<int> gpus_per_server;
  bool share_gpus = false;   // The servers of a launch all get the same GPUs.
  double busy_above = 0.05;  // An idle GPU has under 1% of its memory in use.
  double gpu_wait = 60;

  std::string container = "auto", pull = "newer";
  Strings container_options, run_options, mounts;

  Strings ssh, ssh_options;
  bool slurm = false;
  Strings slurm_options;
  std::optional<int> nodes;
  double queue_timeout = 0;  // 0: no limit.

  std::string evalbisect;  // This program's path on the hosts.
  std::string interface, scratch;
  bool build_on_host = false;
  double lost_after = 60;

  bool remote() const { return slurm || !ssh.empty(); }
};
EVALBISECT_FIELDS(RunnerSettings, gpus, gpus_per_server, share_gpus, busy_above, gpu_wait, container, pull,
                  container_options, run_options, mounts, ssh, ssh_options, slurm, slurm_options, nodes,
                  queue_timeout, evalbisect, interface, scratch, build_on_host, lost_after)

}  // namespace evalbisect
