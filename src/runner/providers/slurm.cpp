#include "runner/providers/slurm.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/hash.h"
#include "base/pattern.h"
#include "base/progress.h"
#include "runner/ports.h"
#include "runner/providers/node_list.h"

namespace evalbisect {
namespace {

// The words that a Slurm command prints.
Strings slurm_words(const Strings& argv) {
  const CommandResult result = run_command({argv});
  Strings words = split(replace_all(result.output, "\n", " "), ' ');
  std::erase(words, "");
  if (!result.status.ok() || words.empty())
    throw std::runtime_error(fmt::format("`{}` gave no answer: {}", join(argv, " "), trim(result.error)));
  return words;
}

bool asks_for_gpus(const std::string& option) {
  return option.starts_with("--gres") || option.starts_with("--gpus") || option.starts_with("-G");
}

}  // namespace

Allocation::Allocation(const RunnerSettings& settings, FleetSize size)
    : job_(env_value("SLURM_JOB_ID")), size_(size) {
  if (!env_value("SPUR_JOB_ID").empty()) {
    join_spur_job(settings);
    return;
  }
  if (job_.empty()) request(settings, size);
  if (const std::string ended = trouble(); !ended.empty()) throw std::runtime_error(ended);
  const std::string list = slurm_words({"squeue", "--noheader", "--jobs", job_, "--format=%N"})[0];
  for (const std::string& name : expand_node_list(list)) {
    // Without --overlap a step would wait for the resources of the others on its node.
    const Strings step{"srun",      "--jobid=" + job_, "--nodelist=" + name, "--nodes=1",    "--ntasks=1",
                       "--overlap", "--cpu-bind=none", "--mpi=none",         "--export=ALL", "--quiet"};
    const std::string address =
        slurm_words({"sinfo", "--noheader", "--Node", "--nodes", name, "--format=%o"})[0];
    nodes_.push_back(
        {{name, step, false, settings.evalbisect, settings.lost_after}, numeric_address(address)});
  }
}

// A Spur job may have none of Slurm's commands, and its srun does not carry standard input, so ssh does.
void Allocation::join_spur_job(const RunnerSettings& settings) {
  job_ = env_value("SPUR_JOB_ID");
  if (parse_int(env_value("SPUR_TASK_OFFSET")).value_or(0) != 0) {
    throw std::runtime_error(
        "Spur runs a job's script on every node; run evalbisect only where SPUR_TASK_OFFSET is 0");
  }
  const std::string list = env_value("SPUR_NODELIST");
  const Strings names = expand_node_list(list.empty() ? env_value("SLURM_JOB_NODELIST") : list);
  if (names.empty()) throw std::runtime_error("SPUR_NODELIST does not name the nodes of job " + job_);
  const Strings peers = split(env_value("SPUR_PEER_NODES"), ',');  // ADDRESS:PORT, in the same order.
  for (const std::string& name : names) {
    const std::string peer = peers.size() == names.size() ? peers[nodes_.size()] : "";
    nodes_.push_back(
        {name == host_name() ? Host{name, {"env"}, false, "", settings.lost_after} : ssh_host(settings, name),
         peer.substr(0, peer.rfind(':'))});
  }
}

void Allocation::request(const RunnerSettings& settings, FleetSize size) {
  const std::string name = "evalbisect-" + random_hex(12);
  Strings argv{"salloc", "--no-shell", fmt::format("--nodes={}", size.nodes)};
  chose_gpus_ = std::ranges::none_of(settings.slurm_options, asks_for_gpus);
  if (chose_gpus_ && size.gpus_per_node > 0) argv.push_back(fmt::format("--gres=gpu:{}", size.gpus_per_node));
  argv.insert(argv.end(), settings.slurm_options.begin(), settings.slurm_options.end());
  argv.push_back("--job-name=" + name);
  say("Asking Slurm for " + count_of(size.nodes, "node"));
  // The supervisor outlives salloc, and cancels the job by a name that is known before the job exists.
  keeper_ = std::make_unique<Supervised>(
      ProcessSpec{.command = {argv}, .cleanup = {"scancel", "--name=" + name}}, fs::path());
  for (const double start = now(); !keeper_->wait(1);) {
    if (settings.queue_timeout > 0 && now() - start > settings.queue_timeout)
      throw std::runtime_error("Slurm granted no allocation in " + format_duration(settings.queue_timeout));
    show_status(fmt::format("Waiting in Slurm's queue ({})", format_duration(now() - start)));
  }
  const Ending& ending = *keeper_->ending();
  if (ending.cause != Ending::Cause::kExited || !ending.status.ok()) {
    const std::string output = keeper_->output();
    const auto error = Pattern("error: (.+)").find(output);
    throw std::runtime_error(fmt::format(
        "salloc {}: {}{}", ending.reason, error ? std::string(error->at(1)) : keeper_->last_line(),
        contains(output, "'--no-shell'") ? "; under Spur, start evalbisect inside a job" : ""));
  }
  job_ = slurm_words({"squeue", "--noheader", "--name", name, "--format=%i"})[0];
}

bool Allocation::suits(FleetSize size) const {
  return !keeper_ ||
         (size.nodes <= size_.nodes && (!chose_gpus_ || size.gpus_per_node <= size_.gpus_per_node));
}

std::string Allocation::trouble() const {
  const CommandResult result =
      run_command({{"squeue", "--noheader", "--jobs", job_, "--states=all", "--format=%T"}});
  const std::string state(contains(result.error, "Invalid job id") ? "gone" : trim(result.output));
  if (state.empty() || state.starts_with("RUNNING") || state.starts_with("CONFIGURING")) return "";
  return fmt::format("Slurm job {} is no longer running ({})", job_, state);
}

}  // namespace evalbisect
