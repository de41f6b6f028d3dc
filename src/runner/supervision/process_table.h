#pragma once

#include <sys/types.h>

#include <cstdint>
#include <string>
#include <vector>

// What /proc says about this machine's processes.
namespace evalbisect {

// The start time tells a process from a later one that was given the same pid.
struct ProcessId {
  pid_t pid = 0;
  uint64_t started = 0;

  auto operator<=>(const ProcessId&) const = default;
};

// The living processes below `roots`, at any depth.
std::vector<ProcessId> descendants_of(const std::vector<pid_t>& roots);

// The processes that were started with NAME=value in their environment.
std::vector<ProcessId> processes_with_variable(const std::string& entry);

// The command lines of the processes above this one, nearest first, with a blank after each word.
std::vector<std::string> ancestor_commands();

bool is_alive(const ProcessId& process);

// Does nothing if the process has ended.
void send_signal(const ProcessId& process, int signal);

enum class Listener { kNone, kOurs, kForeign };

// Who listens on a TCP port. kForeign if any socket there belongs to none of `ours`, as when a leftover
// server shares the port through SO_REUSEPORT.
Listener listener_on(int port, const std::vector<ProcessId>& ours);

}  // namespace evalbisect
