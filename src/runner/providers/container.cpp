#include "runner/providers/container.h"

#include <fmt/format.h>
#include <grp.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "base/pattern.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

constexpr const char* kContainerVariable = "EVALBISECT_CONTAINER";

void add_words(Strings& words, const Strings& more) { words.insert(words.end(), more.begin(), more.end()); }

bool is_for_client(const std::string& name) { return name == "PATH" || name == "HOME"; }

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

// Moves the arguments that hold a secret into variables. `env -S` puts each back as one argument.
Command without_secret_arguments(Command command) {
  size_t end = 0;
  const Strings shown = redact_arguments(command.argv);
  for (size_t i = 0; i < shown.size(); ++i) {
    if (shown[i] != command.argv[i]) end = i + 1;
  }
  if (end == 0) return command;
  Strings references;
  for (size_t i = 0; i < end; ++i) {
    const std::string name = fmt::format("EVALBISECT_SECRET_{}", i);
    command.env[name] = command.argv[i];
    references.push_back("\"${" + name + "}\"");
  }
  Strings argv{"env", "-S", join(references, " ")};
  argv.insert(argv.end(), command.argv.begin() + static_cast<ptrdiff_t>(end), command.argv.end());
  command.argv = std::move(argv);
  return command;
}

}  // namespace

Container::Container(ContainerSpec spec, const std::string& token)
    : spec_(std::move(spec)), name_("evalbisect-" + token) {}

Strings Container::runtime_command(const Strings& arguments) const {
  Strings words = spec_.runtime;
  add_words(words, arguments);
  return words;
}

Strings Container::device_options(const std::vector<Gpu>& gpus) const {
  if (gpus.empty()) return {};
  Strings options;
  if (gpus[0].vendor == "amd") {
    options = {"--device", "/dev/kfd", "--cap-add", "SYS_PTRACE", "--security-opt", "seccomp=unconfined"};
    std::set<std::string> nodes;
    for (const Gpu& gpu : gpus) nodes.insert(gpu.device.empty() ? "/dev/dri" : gpu.device);
    for (const std::string& node : nodes) add_words(options, {"--device", node});
    if (is_podman() && geteuid() != 0) add_words(options, {"--group-add", "keep-groups"});
  } else if (is_podman()) {
    for (const Gpu& gpu : gpus) add_words(options, {"--device", "nvidia.com/gpu=" + gpu.uuid});
  } else {
    Strings uuids;
    std::ranges::transform(gpus, std::back_inserter(uuids), &Gpu::uuid);
    options = {"--gpus", "\"device=" + join(uuids, ",") + "\""};  // Docker reads the value as CSV.
  }
  if (fs::exists(system_path("/dev/infiniband"))) {
    add_words(options, {"--device", "/dev/infiniband", "--cap-add", "IPC_LOCK", "--ulimit",
                        memlock_limit(is_podman())});
  }
  return options;
}

Strings Container::mount_options() const {
  std::map<std::string, std::string> by_target;  // A runtime refuses a target that is given twice.
  for (const std::string& path : spec_.inputs) {
    std::error_code unreadable;
    if (path.starts_with('/') && fs::exists(path, unreadable)) by_target[path] = path + ":" + path;
  }
  for (const std::string& mount : spec_.mounts) {
    const Strings parts = split(mount, ':');
    by_target[parts.size() > 1 ? parts[1] : mount] = parts.size() > 1 ? mount : mount + ":" + mount;
  }
  Strings options;
  for (const auto& [target, mount] : by_target) add_words(options, {"-v", mount});
  return options;
}

Command Container::client(const Command& command, const std::vector<Gpu>& gpus) const {
  // The host's /dev/shm comes with its IPC namespace, so no --shm-size is needed; Podman refuses the pair.
  Command client{runtime_command({"run", "--name", name_, "--init", "--pull=never", "--network=host",
                                  "--ipc=host", "-e", fmt::format("{}={}", kContainerVariable, name_)})};
  if (!is_podman()) add_words(client.argv, docker_user_options());
  add_words(client.argv, device_options(gpus));
  add_words(client.argv, mount_options());
  if (!command.cwd.empty()) add_words(client.argv, {"--workdir", command.cwd});
  const Command inner = without_secret_arguments(command);
  for (const auto& [name, value] : inner.env) {
    if (!value && is_podman()) {
      add_words(client.argv, {"--unsetenv", name});
    } else if (!value || (!is_for_client(name) && redact_variable(name, *value) != *value)) {
      client.env[name] = value;  // A bare name takes the client's value, or its absence.
      add_words(client.argv, {"-e", name});
    } else {
      add_words(client.argv, {"-e", name + "=" + *value});  // The client must keep its own PATH and HOME.
    }
  }
  add_words(client.argv, spec_.options);
  add_words(client.argv, {"--entrypoint", inner.argv.at(0), spec_.image});
  client.argv.insert(client.argv.end(), inner.argv.begin() + 1, inner.argv.end());
  return client;
}

Strings Container::stop_command(int grace_seconds) const {
  return runtime_command({"stop", "-t", std::to_string(grace_seconds), name_});
}

Strings Container::remove_command() const { return runtime_command({"rm", "--force", "--volumes", name_}); }

bool Container::has_exited() const {
  const CommandResult result =
      run_command({runtime_command({"container", "inspect", "--format", "{{.State.Status}}", name_})}, 30);
  return trim(result.output) == "exited" || trim(result.output) == "stopped";
}

std::vector<ProcessId> Container::processes() const {
  std::vector<ProcessId> marked = processes_with_variable(fmt::format("{}={}", kContainerVariable, name_));
  std::vector<pid_t> roots;  // Engines overwrite their environment to set a title; the init keeps its own.
  std::ranges::transform(marked, std::back_inserter(roots), &ProcessId::pid);
  std::ranges::copy(descendants_of(roots), std::back_inserter(marked));
  return marked;
}

bool init_could_not_start(std::string_view output) {
  static const Pattern complaint(R"(failed to exec pid1|\[FATAL tini \(\d+\)\] exec |(?m:^env: ))");
  return complaint.found_in(output);
}

}  // namespace evalbisect
