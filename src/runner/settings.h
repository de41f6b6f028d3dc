#pragma once

#include <optional>
#include <string>

#include "base/node.h"

namespace evalbisect {

// A recipe's `runner` section. docs/runners.md describes the keys.
struct RunnerSettings {
  std::optional<bool> gpus;  // Nothing: as the engine's profile says.
  std::optional<int> gpus_per_server;
  double busy_above = 0.05;  // An idle GPU has under 1% of its memory in use.
  double gpu_wait = 60;

  std::string container = "auto";
  std::string pull = "missing";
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

// From a section whose variables are filled in and whose options are lists. Throws InputError.
RunnerSettings read_runner_settings(const Node& runner);

}  // namespace evalbisect
