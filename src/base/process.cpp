#include "base/process.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

#include "base/clock.h"
#include "base/error.h"
#include "base/interrupt.h"

namespace evalbisect {
namespace {

constexpr size_t kMostOutput = size_t{64} << 20;

std::vector<char*> c_array(Strings& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

Environment environment_of(const Command& command) {
  Environment variables = current_environment();
  for (const auto& [name, value] : command.env) {
    if (value) {
      variables[name] = *value;
    } else {
      variables.erase(name);
    }
  }
  return variables;
}

// Reads both streams to their ends. False if the deadline or an interrupt comes first.
bool collect_output(std::array<Fd*, 2> sources, std::array<std::string*, 2> sinks, double deadline) {
  while (*sources[0] || *sources[1]) {
    if (now() >= deadline || interrupt_signal() != 0) return false;
    std::array<pollfd, 3> watched{
        {{sources[0]->get(), POLLIN, 0}, {sources[1]->get(), POLLIN, 0}, {interrupt_fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), 100);
    for (size_t i = 0; i < 2; ++i) {
      if (watched[i].revents == 0) continue;
      const std::string block = read_some(sources[i]->get()).value_or("");
      if (block.empty()) sources[i]->close();
      if (sinks[i]->size() < kMostOutput) *sinks[i] += block;
    }
  }
  return true;
}

}  // namespace

ExitStatus ExitStatus::from_wait(int status) {
  return WIFSIGNALED(status) ? ExitStatus{0, WTERMSIG(status)} : ExitStatus{WEXITSTATUS(status), 0};
}

std::string ExitStatus::describe() const {
  if (signal == 0) return fmt::format("exited with status {}", code);
  static const std::map<int, std::string> names{
      {SIGABRT, "SIGABRT"}, {SIGBUS, "SIGBUS"},   {SIGFPE, "SIGFPE"},   {SIGHUP, "SIGHUP"},
      {SIGILL, "SIGILL"},   {SIGINT, "SIGINT"},   {SIGKILL, "SIGKILL"}, {SIGPIPE, "SIGPIPE"},
      {SIGQUIT, "SIGQUIT"}, {SIGSEGV, "SIGSEGV"}, {SIGTERM, "SIGTERM"}};
  return "was killed by " + (names.contains(signal) ? names.at(signal) : fmt::format("signal {}", signal));
}

pid_t spawn(const Command& command, const Streams& streams) {
  Environment variables = environment_of(command);
  Strings argv = command.argv;
  Strings entries;
  for (const auto& [name, value] : variables) entries.push_back(name + "=" + value);
  const std::string& name = argv.at(0);
  const auto program = contains(name, "/") ? fs::path(name) : find_program(name, variables["PATH"]);
  if (!program) throw std::system_error(ENOENT, std::generic_category(), "cannot start " + name);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  const std::array<int, 3> sources{streams.input, streams.output, streams.error};
  for (int target = 0; target < 3; ++target) {
    if (sources[target] < 0) {
      posix_spawn_file_actions_addopen(&actions, target, "/dev/null", O_RDWR, 0);
    } else {
      posix_spawn_file_actions_adddup2(&actions, sources[target], target);
    }
  }
  if (!command.cwd.empty()) posix_spawn_file_actions_addchdir_np(&actions, command.cwd.c_str());

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

  pid_t pid = 0;
  const int error = posix_spawn(&pid, program->c_str(), &actions, &attributes, c_array(argv).data(),
                                c_array(entries).data());
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot start " + name);
  return pid;
}

std::optional<ExitStatus> wait_for_exit(pid_t pid, double seconds) {
  const double deadline = now() + seconds;
  for (double pause = 0.0005;; pause = std::min(pause * 1.5, 0.02)) {
    int status = 0;
    const pid_t reaped = waitpid(pid, &status, WNOHANG);
    if (reaped == pid) return ExitStatus::from_wait(status);
    if (reaped < 0 && errno != EINTR) return ExitStatus{127, 0};  // Not our child, or SIGCHLD is ignored.
    if (now() >= deadline) return std::nullopt;
    std::this_thread::sleep_for(std::chrono::duration<double>(pause));
  }
}

CommandResult run_command(const Command& command, double timeout, std::string_view input) {
  // A file in memory rather than a pipe: the child cannot block us by not reading.
  const Fd input_file(memfd_create("input", MFD_CLOEXEC));
  if (!input_file) throw_errno("cannot create a file in memory");
  write_all(input_file.get(), input, "a command's input");
  lseek(input_file.get(), 0, SEEK_SET);

  Pipe output;
  Pipe error;
  pid_t pid = 0;
  try {
    pid = spawn(command, {input_file.get(), output.write.get(), error.write.get()});
  } catch (const std::system_error& failure) {
    return {{127, 0}, "", failure.what()};
  }
  output.write.close();
  error.write.close();

  CommandResult result;
  const double deadline = now() + timeout;
  const bool closed = collect_output({&output.read, &error.read}, {&result.output, &result.error}, deadline);
  auto status = wait_for_exit(pid, closed ? deadline - now() : 0);
  if (!closed || !status) kill(-pid, SIGKILL);
  if (!status) {
    status = wait_for_exit(pid, 5);
    result.error += fmt::format("{} did not finish in {}\n", command.argv[0], format_duration(timeout));
  }
  if (!closed) throw_if_interrupted();
  result.status = status.value_or(ExitStatus{0, SIGKILL});
  return result;
}

std::optional<fs::path> find_program(const std::string& name, const std::string& search_path) {
  for (const std::string& folder :
       split(search_path.empty() ? "/usr/local/bin:/usr/bin:/bin" : search_path, ':')) {
    std::error_code ignored;
    fs::path candidate = fs::absolute(fs::path(folder) / name, ignored);
    if (access(candidate.c_str(), X_OK) == 0 && fs::is_regular_file(candidate, ignored)) return candidate;
  }
  return std::nullopt;
}

fs::path self_path() {
  static const fs::path path = [] {
    std::error_code no_proc;  // `eval` works in a bare chroot, and never starts this program.
    const fs::path image = fs::read_symlink("/proc/self/exe", no_proc);
    if (no_proc) return fs::path("evalbisect");
    // The portable tarball's launcher starts the program through a loader of its own.
    return image.filename() == "ld.so" ? image.parent_path().parent_path().parent_path() / "bin/evalbisect"
                                       : image;
  }();
  return path;
}

}  // namespace evalbisect
