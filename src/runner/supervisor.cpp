#include "runner/supervisor.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <set>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/secrets.h"
#include "runner/lease.h"
#include "runner/log_relay.h"
#include "runner/ports.h"
#include "runner/process_spec.h"

namespace evalbisect {
namespace {

constexpr double kGraceSeconds = 5;  // From TERM to KILL.
constexpr double kKillSeconds = 60;  // A process stuck in a GPU driver outlasts KILL for a while.

void emit_event(const Json& event) {
  try {
    write_all(STDOUT_FILENO, dump_json(event) + "\n", "an event");
  } catch (const std::system_error&) {
    return;  // The parent is gone, and the closed input says so too.
  }
}

Fd child_exit_notifier() {
  std::signal(SIGCHLD, SIG_DFL);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  return Fd(signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK));
}

// One command and all that it starts.
class Family {
 public:
  Family(ProcessSpec spec, Pipe output)
      : spec_(std::move(spec)), lease_(spec_.scratch), log_(std::move(output.read), STDERR_FILENO) {
    spec_.command.env[Lease::kVariable] = lease_.token();
    try {
      if (!spec_.scratch.empty()) fs::create_directories(spec_.scratch);
      child_ = spawn(spec_.command, {-1, output.write.get(), output.write.get()});
    } catch (const std::system_error& error) {
      emit_event({{"event", "unstartable"}, {"reason", error.what()}});
    }
  }

  ~Family() {
    stop_all();
    log_.drain(0.2);
    std::error_code ignored;
    if (!spec_.scratch.empty()) fs::remove_all(spec_.scratch, ignored);
  }

  // Returns after `seconds`, on a child's exit or output, or when one of `fds` is readable; true for the
  // first.
  bool wait(double seconds, std::array<int, 2> fds = {-1, -1}) {
    std::array<pollfd, 4> watched{
        {{fds[0], POLLIN, 0}, {fds[1], POLLIN, 0}, {exits_.get(), POLLIN, 0}, {log_.fd(), POLLIN, 0}}};
    poll(watched.data(), watched.size(), static_cast<int>(seconds * 1000));
    if (watched[2].revents != 0) read_some(exits_.get());
    log_.pump();
    reap();
    if (now() >= next_census_) {
      lease_.record(descendants_of({getpid()}));
      next_census_ = now() + 1;
    }
    return watched[0].revents != 0;
  }

  void report_listener() {
    const std::vector<ProcessId> family = descendants_of({getpid()});
    lease_.record(family);
    const Listener owner = spec_.ports.empty() ? Listener::kNone : listener_on(spec_.ports[0], family);
    emit_event({{"event", "listener"},
                {"owner", owner == Listener::kOurs   ? "ours"
                          : owner == Listener::kNone ? "none"
                                                     : "foreign"}});
  }

 private:
  void reap() {
    int status = 0;
    pid_t pid = 0;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
      if (pid != child_) continue;
      log_.drain(0.1);  // Its last words must be in the log before anyone hears of the exit.
      const ExitStatus exit = ExitStatus::from_wait(status);
      emit_event({{"event", "exited"}, {"code", exit.code}, {"signal", exit.signal}});
    }
    has_children_ = pid == 0;
  }

  void stop_all() {
    const double start = now();
    std::set<ProcessId> warned;
    for (reap(); has_children_; wait(0.02)) {
      const std::vector<ProcessId> living = descendants_of({getpid()});
      if (now() - start > kGraceSeconds + kKillSeconds) {
        std::vector<pid_t> pids;
        std::ranges::transform(living, std::back_inserter(pids), &ProcessId::pid);
        emit_event({{"event", "survivors"}, {"pids", pids}});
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

  ProcessSpec spec_;
  Fd exits_ = child_exit_notifier();
  Lease lease_;
  LogRelay log_;
  pid_t child_ = 0;
  bool has_children_ = false;
  double next_census_ = 0;
};

// Empty if the input has closed.
std::string read_request() {
  std::string line;
  for (char c = 0; read(STDIN_FILENO, &c, 1) == 1; line += c) {
    if (c == '\n') return line;
  }
  return "";
}

}  // namespace

int supervise() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "eb-supervisor");  // `killall evalbisect` must not take the one who cleans up.
  const std::string first = read_request();
  if (first.empty()) return 0;
  const Json order = parse_json(first, {"the supervisor's input"});
  for (const Json& secret : order.at("secrets")) register_secret(secret.get<std::string>());
  const ProcessSpec spec = spec_from_json(order.at("spec"));

  sweep_abandoned_leases();
  for (const int port : spec.ports) {
    if (const std::string obstacle = port_obstacle(spec.host, port); !obstacle.empty()) {
      emit_event({{"event", "refused"}, {"reason", obstacle}});
      return 0;
    }
  }

  Family family(spec, Pipe());
  while (interrupt_signal() == 0) {
    if (!family.wait(1, {STDIN_FILENO, interrupt_fd()})) continue;
    if (read_request().empty()) return 0;
    family.report_listener();
  }
  // Said before the children are stopped, so that their end is not taken for a crash.
  emit_event({{"event", "refused"}, {"reason", "its supervisor was told to stop from outside"}});
  return 0;
}

}  // namespace evalbisect
