#include "runner/supervision/family.h"

#include <fmt/format.h>
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <set>

#include "base/clock.h"
#include "base/interrupt.h"
#include "runner/jit_cache.h"
#include "runner/proxies.h"

namespace evalbisect {
namespace {

constexpr int kGraceSeconds = 5;       // From TERM to KILL.
constexpr double kKillSeconds = 60;    // A process stuck in a GPU driver outlasts KILL for a while.
constexpr double kHelperSeconds = 30;  // For a container runtime, or Slurm's controller.

Fd child_exit_notifier() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

}  // namespace

void emit_event(const Json& event) {
  try {
    write_all(STDOUT_FILENO, dump_json(event) + "\n", "an event");
  } catch (const std::system_error&) {
    return;
  }
}

Family::Family(ProcessSpec spec, const std::vector<Gpu>& gpus, Pipe output)
    : spec_(std::move(spec)),
      exits_(child_exit_notifier()),
      lease_(spec_.scratch),
      log_(std::move(output.read), STDERR_FILENO) {
  if (!spec_.scratch.empty()) fs::create_directories(spec_.scratch);
  jit_folder_ = hold_jit_folder(jit_folder_of(spec_));
  const Strings& runtime = spec_.container.runtime;
  if (!spec_.peers.empty()) exempt_from_proxies(spec_.command.env, spec_.peers, !runtime.empty());
  if (!runtime.empty()) {
    container_ =
        (runtime[0] == "enroot" ? enroot_container : docker_or_podman_container)(spec_, gpus, lease_.token());
    spec_.command = container_->client();
    spec_.cleanup = container_->remove_command();
  } else if (uses_aiter(gpus)) {
    seed_aiter(spec_.command, spec_.cache);
  }
  if (!spec_.cleanup.empty()) lease_.record_cleanup(spec_.cleanup);
  spec_.command.env[Lease::kVariable] = lease_.token();
  try {
    child_ = spawn(spec_.command, {-1, output.write.get(), output.write.get()});
  } catch (const std::system_error& error) {
    emit_event({{"event", container_ ? "refused" : "unstartable"}, {"reason", error.what()}});
  }
}

Family::~Family() {
  stopping_ = true;
  if (container_ && child_ != 0) run_helper(container_->stop_command(kGraceSeconds));
  stop_all();
  if (!spec_.cleanup.empty()) {
    run_helper(spec_.cleanup);
    stop_all();
  }
  log_.drain(0.2);
  std::error_code ignored;
  if (!spec_.scratch.empty()) fs::remove_all(spec_.scratch, ignored);
}

bool Family::wait(double seconds, std::array<int, 2> fds) {
  std::array<pollfd, 4> watched{
      {{fds[0], POLLIN, 0}, {fds[1], POLLIN, 0}, {exits_.get(), POLLIN, 0}, {log_.fd(), POLLIN, 0}}};
  poll(watched.data(), watched.size(), static_cast<int>(seconds * 1000));
  if (watched[2].revents != 0) read_some(exits_.get());
  log_.pump();
  reap();
  if (has_children_ && now() >= next_census_) {
    lease_.record(descendants_of({getpid()}));
    next_census_ = now() + 1;
  }
  return watched[0].revents != 0;
}

Listener Family::listener() {
  if (spec_.ports.empty()) return Listener::kNone;
  std::vector<ProcessId> family = descendants_of({getpid()});
  lease_.record(family);
  if (container_) {
    family = container_->processes();
    if (family.empty()) return Listener::kOurs;  // All that can be known is that the port was free before.
  }
  return listener_on(spec_.ports[0], family);
}

void Family::reap() {
  int status = 0;
  pid_t pid = 0;
  while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
    if (pid == helper_) helper_ = 0;
    if (pid != child_) continue;
    child_ = 0;
    // A signal to the whole job reaches the command too, and that is no crash.
    if (!stopping_ && interrupt_signal() == 0) report_exit(ExitStatus::from_wait(status));
  }
  has_children_ = pid == 0;
}

void Family::report_exit(ExitStatus exit) {
  log_.drain(0.1);  // Its last words must be in the log before anyone hears of the exit.
  if (container_ && !exit.ok()) {
    const Strings lines = split(trim(log_.tail()), '\n');
    const std::string last = lines.empty() ? "" : lines.back();
    // Docker may add a blank line and a pointer to its help.
    if (!lines.empty() && lines.size() <= (contains(last, "--help") ? 3U : 1U) &&
        program_could_not_start(lines[0])) {
      emit_event({{"event", "unstartable"}, {"reason", "the image lacks its program: " + lines[0]}});
      return;
    }
    if (!container_->has_exited()) {
      const std::string& runtime = spec_.container.runtime[0];
      emit_event(
          {{"event", "refused"}, {"reason", fmt::format("{} {}: {}", runtime, exit.describe(), last)}});
      return;
    }
    if (exit.code > 128 && exit.code < 160) exit = {0, exit.code - 128};  // As the init reports a signal.
  }
  emit_event({{"event", "exited"}, {"code", exit.code}, {"signal", exit.signal}, {"logged", log_.bytes()}});
}

// Unlike run_command(), it works after a signal, and the log keeps flowing meanwhile.
void Family::run_helper(const Strings& argv) {
  if (argv.empty()) return;
  try {
    helper_ = spawn({argv}, {});
  } catch (const std::system_error&) {
    return;  // Without the program, there was nothing to clean up after either.
  }
  for (const double deadline = now() + kHelperSeconds; helper_ != 0 && now() < deadline;) wait(0.1);
}

void Family::stop_all() {
  const double start = now();
  std::set<ProcessId> warned;
  for (reap(); has_children_; wait(0.02)) {
    const std::vector<ProcessId> living = descendants_of({getpid()});
    if (now() - start > kGraceSeconds + kKillSeconds) {
      std::vector<pid_t> pids;
      std::ranges::transform(living, std::back_inserter(pids), &ProcessId::pid);
      emit_event(
          {{"event", "warning"},
           {"reason", "these processes outlived SIGKILL, so a driver may be stuck: " + dump_json(pids)}});
      return;
    }
    for (const ProcessId& process : living) {
      if (now() - start > kGraceSeconds) {
        send_signal(process, SIGKILL);
      } else if (warned.insert(process).second) {
        send_signal(process, SIGTERM);
        send_signal(process, SIGCONT);
      }
    }
  }
}

}  // namespace evalbisect
