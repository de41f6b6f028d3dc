#include "runner/settings.h"

#include <fmt/format.h>

#include <set>

#include "base/process.h"

namespace evalbisect {
namespace {

Strings read_ssh_hosts(const Node& ssh) {
  Strings hosts;
  std::set<std::string> seen;
  for (const std::string& entry : ssh.strings()) {
    for (const std::string& name : split(entry, ',')) {
      if (name.empty() || name.starts_with('-') || name.find_first_of(" \t\n") != std::string::npos)
        ssh.fail(fmt::format("'{}' is not a host for ssh", name));
      if (seen.insert(name).second) hosts.push_back(name);
    }
  }
  return hosts;
}

}  // namespace

RunnerSettings read_runner_settings(const Node& runner) {
  runner.allow_keys({"gpus", "busy_above", "gpu_wait", "container", "pull", "container_options",
                     "run_options", "mounts", "ssh", "ssh_options", "slurm", "slurm_options", "nodes",
                     "queue_timeout", "evalbisect", "interface", "scratch", "build_on", "lost_after"});
  RunnerSettings settings;
  if (const Node& gpus = runner["gpus"]) {
    if (parse_double(gpus.text)) settings.gpus_per_server = gpus.integer(0, 4096);
    settings.gpus = settings.gpus_per_server ? settings.gpus_per_server > 0 : gpus.boolean();
  }
  settings.busy_above = runner["busy_above"].number(0, 1).value_or(settings.busy_above);
  settings.gpu_wait = runner["gpu_wait"].seconds(settings.gpu_wait);

  settings.container = runner["container"].one_of({"auto", "docker", "podman", "none"}, settings.container);
  settings.pull = runner["pull"].one_of({"missing", "always", "never"}, settings.pull);
  settings.container_options = runner["container_options"].strings();
  settings.run_options = runner["run_options"].strings();
  settings.mounts = runner["mounts"].strings();

  settings.ssh = read_ssh_hosts(runner["ssh"]);
  settings.ssh_options = runner["ssh_options"].strings();
  settings.slurm = runner["slurm"].boolean();
  if (settings.slurm && !settings.ssh.empty()) runner["slurm"].fail("a runner is ssh or Slurm, not both");
  // Slurm's own default is one CPU a node.
  settings.slurm_options =
      runner["slurm_options"] ? runner["slurm_options"].strings() : Strings{"--exclusive"};
  settings.nodes = runner["nodes"].integer(1, 1024);
  settings.queue_timeout = runner["queue_timeout"].seconds(0);

  settings.evalbisect = runner["evalbisect"].string(self_path());
  settings.interface = runner["interface"].string();
  settings.scratch = runner["scratch"].string();
  settings.build_on_host = runner["build_on"].one_of({"here", "host"}) == "host";
  settings.lost_after = runner["lost_after"].number(1, 86400).value_or(settings.lost_after);
  return settings;
}

}  // namespace evalbisect
