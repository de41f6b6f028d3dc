#include <fmt/format.h>
#include <grp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "runner/providers/container.h"

namespace evalbisect {
namespace {

constexpr const char* kContainerVariable = "EVALBISECT_CONTAINER";

void add_words(Strings& words, const Strings& more) { words.insert(words.end(), more.begin(), more.end()); }

// Docker's daemon would run it as root, and leave files that this user cannot remove.
Strings docker_user_options() {
  if (geteuid() == 0) return {};
  // Python's getpass fails for a user whom the image does not know, unless USER is set.
  Strings options{"--user",         fmt::format("{}:{}", geteuid(), getegid()), "-e", "HOME=/tmp", "-e",
                  "USER=evalbisect"};
  for (const char* name : {"video", "render"}) {
    if (const group* found = getgrnam(name))
      add_words(options, {"--group-add", std::to_string(found->gr_gid)});
  }
  return options;
}

// RDMA pins memory. Podman has no daemon with limits of its own, and fails when asked for more than it has.
std::string memlock_limit(bool podman) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  return !podman || limit.rlim_max == RLIM_INFINITY ? "memlock=-1:-1"
                                                    : fmt::format("memlock={0}:{0}", limit.rlim_max);
}

// Podman takes Docker's commands.
class DockerContainer : public Container {
 public:
  DockerContainer(const ProcessSpec& spec, const std::vector<Gpu>& gpus, const std::string& token)
      : Container(spec, gpus, token), host_pids_(spec.has_gpu_neighbour || has_option("--pid")) {}

  Command client() const override {
    // The host's /dev/shm comes with its IPC namespace, so no --shm-size is needed; Podman refuses the pair.
    Command client{runtime_command({"run", "--name", name_, "--pull=never", "--network=host", "--ipc=host",
                                    "-e", fmt::format("{}={}", kContainerVariable, name_)})};
    // A GPU's memory is shared by handles that name a pid. Podman refuses an init that would not be pid 1.
    if (!has_option("--pid")) client.argv.emplace_back(host_pids_ ? "--pid=host" : "--init");
    // Podman's usual limit of 2,048 counts threads, and eight ranks start more.
    add_words(client.argv, is_podman() ? Strings{"--pids-limit=-1"} : docker_user_options());
    add_words(client.argv, device_options());
    for (const auto& [target, mount] : mounts_.by_target()) {
      const std::string options = mount.options.empty() ? "" : ":" + mount.options;
      add_words(client.argv, {"-v", mount.source + ":" + target.string() + options});
    }
    if (!command_.cwd.empty()) add_words(client.argv, {"--workdir", command_.cwd});
    for (const auto& [name, value] : command_.env) {
      if (!value && is_podman()) add_words(client.argv, {"--unsetenv", name});
      if (!value || is_passed_by_name(name, *value)) {
        if (value || !is_podman()) add_words(client.argv, {"-e", name});
        // A bare name takes the client's value, or its absence. Podman hands on its own proxies unasked.
        if (value || !is_podman() || lower(name).ends_with("_proxy")) client.env[name] = value;
      } else {
        add_words(client.argv, {"-e", name + "=" + *value});
      }
    }
    add_words(client.argv, spec_.options);
    add_words(client.argv, {"--entrypoint", command_.argv.at(0), spec_.image});
    client.argv.insert(client.argv.end(), command_.argv.begin() + 1, command_.argv.end());
    return client;
  }

  Strings stop_command(int grace_seconds) const override {
    return runtime_command({"stop", "-t", std::to_string(grace_seconds), name_});
  }

  Strings remove_command() const override { return runtime_command({"rm", "--force", "--volumes", name_}); }

  bool has_exited() const override {
    const std::string status = state("Status");
    return status == "exited" || status == "stopped";
  }

  // Engines overwrite their environment to set a title. An init keeps its own.
  std::vector<ProcessId> processes() const override {
    std::vector<ProcessId> found = processes_with_variable(fmt::format("{}={}", kContainerVariable, name_));
    std::vector<pid_t> roots;
    std::ranges::transform(found, std::back_inserter(roots), &ProcessId::pid);
    if (host_pids_ && !found.empty()) {
      const auto first = static_cast<pid_t>(parse_int(state("Pid")).value_or(0));
      if (first == 0) return {};
      found.push_back({first});
      roots.push_back(first);
    }
    std::ranges::copy(descendants_of(roots), std::back_inserter(found));
    return found;
  }

 private:
  bool is_podman() const { return spec_.runtime.at(0) == "podman"; }

  std::string state(const std::string& field) const {
    const Strings inspect{"container", "inspect", "--format", "{{.State." + field + "}}", name_};
    return std::string(trim(run_command({runtime_command(inspect)}, 30).output));
  }

  Strings device_options() const {
    if (gpus_.empty()) return {};
    Strings options;
    if (gpus_[0].vendor == "amd") {
      options = {"--device", "/dev/kfd", "--cap-add", "SYS_PTRACE", "--security-opt", "seccomp=unconfined"};
      std::set<std::string> nodes;
      for (const Gpu& gpu : gpus_) nodes.insert(gpu.device.empty() ? "/dev/dri" : gpu.device);
      for (const std::string& node : nodes) add_words(options, {"--device", node});
      if (is_podman() && geteuid() != 0) add_words(options, {"--group-add", "keep-groups"});
    } else if (is_podman()) {
      for (const Gpu& gpu : gpus_) add_words(options, {"--device", "nvidia.com/gpu=" + gpu.uuid});
    } else {
      Strings uuids;
      std::ranges::transform(gpus_, std::back_inserter(uuids), &Gpu::uuid);
      options = {"--gpus", "\"device=" + join(uuids, ",") + "\""};  // Docker reads the value as CSV.
    }
    if (has_rdma()) {
      add_words(options, {"--device", "/dev/infiniband", "--cap-add", "IPC_LOCK", "--ulimit",
                          memlock_limit(is_podman())});
      if (!is_podman()) add_words(options, {"--ulimit", "nofile=1048576:1048576"});  // It may give 1,024.
    }
    return options;
  }

  bool host_pids_;
};

}  // namespace

std::unique_ptr<Container> docker_or_podman_container(const ProcessSpec& spec, const std::vector<Gpu>& gpus,
                                                      const std::string& token) {
  return std::make_unique<DockerContainer>(spec, gpus, token);
}

}  // namespace evalbisect
