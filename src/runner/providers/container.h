#pragma once

#include <string>
#include <vector>

#include "runner/gpus/gpus.h"
#include "runner/supervision/process_spec.h"
#include "runner/supervision/process_table.h"

namespace evalbisect {

// One container of Docker or Podman, seen from its host. It outlives the client that starts it, so it is
// ended by name.
class Container {
 public:
  Container(ContainerSpec spec, const std::string& token);

  // The client that runs `command` in it, with these GPUs and the host's RDMA devices if there are any GPUs.
  // No registered secret is among its arguments.
  Command client(const Command& command, const std::vector<Gpu>& gpus) const;

  Strings stop_command(int grace_seconds) const;
  Strings remove_command() const;

  // Whether it ran and ended, as opposed to the runtime failing or losing it. Throws Interrupted.
  bool has_exited() const;

  // Empty where this user may not look into it.
  std::vector<ProcessId> processes() const;

 private:
  bool is_podman() const { return spec_.runtime.at(0) == "podman"; }
  Strings runtime_command(const Strings& arguments) const;
  Strings device_options(const std::vector<Gpu>& gpus) const;
  Strings mount_options() const;

  ContainerSpec spec_;
  std::string name_;
};

// Whether a container's last output is its init saying that it could not start the command.
bool init_could_not_start(std::string_view output);

}  // namespace evalbisect
