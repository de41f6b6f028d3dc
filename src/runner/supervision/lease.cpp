#include "runner/supervision/lease.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <set>
#include <thread>

#include "base/clock.h"
#include "base/environment.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/process.h"

namespace evalbisect {
namespace {

// Pids and start times mean something only within one boot and one pid namespace.
std::string pid_space() {
  std::error_code unknown;
  return try_read_file("/proc/sys/kernel/random/boot_id").value_or("") +
         fs::read_symlink("/proc/self/ns/pid", unknown).string();
}

std::string lease_suffix() { return "." + sha256(pid_space()).substr(0, 12) + ".lease"; }

// Returns how many were killed.
size_t kill_leftovers(const std::string& token, std::vector<ProcessId> listed) {
  std::set<ProcessId> killed;
  for (const double deadline = now() + 10; now() < deadline;) {
    std::erase_if(listed, [](const ProcessId& process) { return !is_alive(process); });
    std::ranges::copy(processes_with_variable(fmt::format("{}={}", Lease::kVariable, token)),
                      std::back_inserter(listed));
    std::vector<pid_t> roots;
    std::ranges::transform(listed, std::back_inserter(roots), &ProcessId::pid);
    std::ranges::copy(descendants_of(roots), std::back_inserter(listed));
    if (listed.empty()) break;
    const std::set<ProcessId> distinct(listed.begin(), listed.end());
    for (const ProcessId& process : distinct) send_signal(process, SIGKILL);
    killed.insert(distinct.begin(), distinct.end());
    listed.assign(distinct.begin(), distinct.end());
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return killed.size();
}

size_t sweep_lease(const fs::path& path, const std::string& token) {
  const Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_EX | LOCK_NB) != 0) return 0;
  std::vector<ProcessId> listed;
  std::string scratch;
  Strings cleanup;
  for (const std::string& line : split(try_read_file(path).value_or(""), '\n')) {
    const Json entry = try_parse_json(line).value_or(Json());
    scratch += json_string(entry, "scratch");
    if (entry.contains("cleanup")) cleanup = entry.at("cleanup").get<Strings>();
    if (const auto pid = json_number(entry, "pid")) {
      listed.push_back(
          {static_cast<pid_t>(*pid), static_cast<uint64_t>(json_number(entry, "started").value_or(0))});
    }
  }
  const size_t killed = kill_leftovers(token, listed);
  // A runtime that has yet to notice the death of a container's monitor refuses to remove the container.
  for (int tries = 0; !cleanup.empty() && tries < 5 && !run_command({cleanup}).status.ok(); ++tries)
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
  std::error_code ignored;
  if (!scratch.empty()) fs::remove_all(scratch, ignored);
  fs::remove(path, ignored);
  return killed;
}

}  // namespace

Lease::Lease(const fs::path& scratch)
    : token_(random_hex(16)), path_(runtime_dir() / (token_ + lease_suffix())) {
  const fs::path aside = runtime_dir() / token_;  // A sweep must never see it unlocked.
  file_ = try_lock(aside);
  write_all(file_.get(), dump_json({{"scratch", scratch.string()}}) + "\n", aside);
  fs::rename(aside, path_);
}

Lease::~Lease() { unlink(path_.c_str()); }

void Lease::record(const std::vector<ProcessId>& processes) {
  std::string lines;
  for (const ProcessId& process : processes) {
    if (std::ranges::find(recorded_, process) != recorded_.end()) continue;
    lines += dump_json({{"pid", process.pid}, {"started", process.started}}) + "\n";
  }
  // A full disk must not end the supervision; the variable still marks the processes.
  if (write(file_.get(), lines.data(), lines.size()) >= 0) recorded_ = processes;
}

void Lease::record_cleanup(const Strings& argv) {
  write_all(file_.get(), dump_json({{"cleanup", argv}}) + "\n", path_);
}

size_t sweep_abandoned_leases() {
  size_t killed = 0;
  const std::string suffix = lease_suffix();
  for (const auto& entry : fs::directory_iterator(runtime_dir())) {
    const std::string name = entry.path().filename();
    if (name.ends_with(suffix)) killed += sweep_lease(entry.path(), name.substr(0, name.find('.')));
  }
  return killed;
}

}  // namespace evalbisect
