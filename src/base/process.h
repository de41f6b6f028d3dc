#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/environment.h"
#include "base/text.h"

namespace evalbisect {

struct Command {
  Strings argv;  // argv[0] is looked up in the PATH that the command itself will have.
  EnvironmentChanges env;
  fs::path cwd;
};

struct ExitStatus {
  int code = 0;    // Meaningful when signal is 0.
  int signal = 0;  // The one that ended the process.

  static ExitStatus from_wait(int status);
  bool ok() const { return code == 0 && signal == 0; }
  std::string describe() const;  // "exited with status 2", "was killed by SIGKILL"
};

// Descriptors for a child's standard streams; -1 is /dev/null.
struct Streams {
  int input = -1, output = -1, error = -1;
};

// Starts a command in a session of its own, with default signal handling. Throws std::system_error.
pid_t spawn(const Command& command, const Streams& streams);

// Reaps a child, or gives nothing if it still runs after `seconds`.
std::optional<ExitStatus> wait_for_exit(pid_t pid, double seconds);

struct CommandResult {
  ExitStatus status;  // Code 127 if it could not start.
  std::string output, error;
};

// Runs a short helper such as git to its end, keeping the first 64 MiB of each stream. Its process group is
// killed after `timeout` seconds. Throws Interrupted. Servers and builds go through runner/ instead.
CommandResult run_command(const Command& command, double timeout = 60, std::string_view input = {});

std::optional<fs::path> find_program(const std::string& name,
                                     const std::string& search_path = env_value("PATH"));

// This program's own file.
fs::path self_path();

}  // namespace evalbisect
