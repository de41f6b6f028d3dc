#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runner/gpus/gpus.h"
#include "runner/providers/mounts.h"
#include "runner/supervision/process_table.h"

namespace evalbisect {

// One container, seen from its host. It may outlive the client that starts it, so it is ended by name.
class Container {
 public:
  // With these GPUs, and the host's RDMA devices if there are any GPUs.
  Container(const ProcessSpec& spec, std::vector<Gpu> gpus, const std::string& token);
  virtual ~Container() = default;

  // What starts it and runs the command there. No registered secret is among its arguments.
  virtual Command client() const = 0;

  virtual Strings stop_command(int grace_seconds) const = 0;  // Empty if signals to the client's tree do.
  virtual Strings remove_command() const = 0;

  // Whether it ran and ended, as opposed to the runtime failing or losing it. Throws Interrupted.
  virtual bool has_exited() const = 0;

  // Empty where this user may not look into it.
  virtual std::vector<ProcessId> processes() const = 0;

 protected:
  Strings runtime_command(const Strings& arguments) const;
  bool has_option(std::string_view name) const;
  bool has_rdma() const;

  // Whether the runtime must take a variable from the client's environment, to keep it off a command line.
  static bool is_passed_by_name(const std::string& name, const std::string& value);

  ContainerSpec spec_;
  std::string name_;
  std::vector<Gpu> gpus_;
  Command command_;  // As it runs inside.
  Mounts mounts_;
};

std::unique_ptr<Container> docker_or_podman_container(const ProcessSpec& spec, const std::vector<Gpu>& gpus,
                                                      const std::string& token);
std::unique_ptr<Container> enroot_container(const ProcessSpec& spec, const std::vector<Gpu>& gpus,
                                            const std::string& token);

// Whether a container's last output says that the command's program could not be started.
bool program_could_not_start(std::string_view output);

}  // namespace evalbisect
