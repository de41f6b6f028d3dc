#include "runner/supervision/process_table.h"

#include <fmt/format.h>

#include <unistd.h>
#include <algorithm>
#include <csignal>
#include <fstream>
#include <map>
#include <set>
#include <sstream>

#include "base/files.h"
#include "base/text.h"

namespace evalbisect {
namespace {

struct ProcessRow {
  ProcessId id;
  pid_t parent = 0;
};

std::optional<ProcessRow> read_process(pid_t pid) {
  const std::string stat = try_read_file(fmt::format("/proc/{}/stat", pid)).value_or("");
  const size_t name_end = stat.rfind(") ");  // The name may hold spaces and brackets.
  if (name_end == std::string::npos) return std::nullopt;
  const Strings columns = split(stat.substr(name_end + 2), ' ');
  // A zombie with several threads is a process whose first thread ended while the others run.
  if (columns.size() < 20 || (columns[0] == "Z" && columns[17] == "1")) return std::nullopt;
  return ProcessRow{{pid, static_cast<uint64_t>(parse_int(columns[19]).value_or(0))},
                    static_cast<pid_t>(parse_int(columns[1]).value_or(0))};
}

// Calls `visit` for each entry of a folder that may vanish while it is read.
void for_each_entry(const fs::path& dir, const std::function<void(const fs::path&)>& visit) {
  std::error_code error;
  for (fs::directory_iterator at(dir, error), end; !error && at != end; at.increment(error))
    visit(at->path());
}

std::vector<ProcessRow> all_processes() {
  std::vector<ProcessRow> rows;
  for_each_entry("/proc", [&](const fs::path& entry) {
    const auto pid = parse_int(entry.filename().string());
    if (const auto row = pid ? read_process(static_cast<pid_t>(*pid)) : std::nullopt) rows.push_back(*row);
  });
  return rows;
}

std::set<std::string> listening_sockets(int port) {
  std::set<std::string> sockets;
  const std::string suffix = fmt::format(":{:04X}", port);
  for (const char* table : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream file(table);
    for (std::string line; std::getline(file, line);) {
      std::istringstream stream(line);
      const Strings columns{std::istream_iterator<std::string>(stream), {}};
      if (columns.size() > 9 && columns[3] == "0A" && columns[1].ends_with(suffix)) {
        sockets.insert("socket:[" + columns[9] + "]");
      }
    }
  }
  return sockets;
}

}  // namespace

std::vector<ProcessId> descendants_of(const std::vector<pid_t>& roots) {
  std::multimap<pid_t, ProcessId> children;
  for (const ProcessRow& row : all_processes()) children.emplace(row.parent, row.id);
  std::vector<ProcessId> found;
  for (std::vector<pid_t> pending = roots; !pending.empty();) {
    const pid_t parent = pending.back();
    pending.pop_back();
    while (const auto child = children.extract(parent)) {
      found.push_back(child.mapped());
      pending.push_back(child.mapped().pid);
    }
  }
  return found;
}

std::vector<ProcessId> processes_with_variable(const std::string& entry) {
  std::vector<ProcessId> found;
  for (const ProcessRow& row : all_processes()) {
    const std::string variables =
        '\0' + try_read_file(fmt::format("/proc/{}/environ", row.id.pid)).value_or("");
    if (contains(variables, '\0' + entry + '\0')) found.push_back(row.id);
  }
  return found;
}

std::vector<std::string> ancestor_commands() {
  Strings commands;
  for (auto process = read_process(getppid()); process; process = read_process(process->parent)) {
    std::string& words =
        commands.emplace_back(try_read_file(fmt::format("/proc/{}/cmdline", process->id.pid)).value_or(""));
    std::ranges::replace(words, '\0', ' ');
  }
  return commands;
}

bool is_alive(const ProcessId& process) {
  const auto row = read_process(process.pid);
  return row && row->id == process;
}

void send_signal(const ProcessId& process, int signal) {
  if (process.pid > 1 && is_alive(process)) kill(process.pid, signal);
}

Listener listener_on(int port, const std::vector<ProcessId>& ours) {
  std::set<std::string> sockets = listening_sockets(port);
  if (sockets.empty()) return Listener::kNone;
  for (const ProcessId& process : ours) {
    for_each_entry(fmt::format("/proc/{}/fd", process.pid), [&](const fs::path& entry) {
      std::error_code closed;
      sockets.erase(fs::read_symlink(entry, closed));
    });
  }
  return sockets.empty() ? Listener::kOurs : Listener::kForeign;
}

}  // namespace evalbisect
