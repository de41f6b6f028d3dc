#include "runner/supervision/supervisor.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cmath>
#include <csignal>

#include "base/interrupt.h"
#include "base/secrets.h"
#include "model/runner_settings.h"
#include "runner/delivery.h"
#include "runner/gpus/gpu_claim.h"
#include "runner/installation.h"
#include "runner/ports.h"
#include "runner/supervision/family.h"
#include "runner/supervision/wire.h"

namespace evalbisect {
namespace {

constexpr double kLongestAnswer = 120;  // Seconds, and less than the parent waits.

// Empty if the input has closed.
std::string read_request() {
  std::string line;
  for (char c = 0; read(STDIN_FILENO, &c, 1) == 1; line += c) {
    if (c == '\n') return line;
  }
  return "";
}

// Makes a silent connection look like a closed one. A signal does it, since the supervisor may be blocked in
// writing to that connection.
void cut_connection(int /*signal*/) {
  const int saved = errno;
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (int stream = 0; stream < 3; ++stream) dup2(nothing, stream);
  errno = saved;
}

Json run_helper_for_parent(const Json& request) {
  const CommandResult result = run_command({request.at("argv").get<Strings>()});
  return {{"code", result.status.code},
          {"signal", result.status.signal},
          {"output", result.output},
          {"error", result.error}};
}

class Supervisor {
 public:
  explicit Supervisor(unsigned lost_after) : lost_after_(lost_after) {}

  ~Supervisor() {
    const bool started = family_.has_value();
    family_.reset();
    alarm(0);
    if (const std::string held = started ? claim_.wait_for_release(gpu_wait_) : ""; !held.empty())
      emit_event({{"event", "warning"}, {"reason", "after teardown, " + held}});
  }

  // Returns when the input closes. Throws Interrupted.
  void serve() {
    for (alarm(lost_after_);; throw_if_interrupted()) {
      if (!wait_for_request()) continue;
      const std::string line = read_request();
      if (line.empty()) return;
      alarm(0);  // The time that an answer takes is not the parent's silence.
      const Json event = handle(try_parse_json(line).value_or(Json()));
      alarm(lost_after_);
      if (!event.is_null()) emit_event(event);
    }
  }

 private:
  bool wait_for_request() {
    if (family_) return family_->wait(1, {STDIN_FILENO, interrupt_fd()});
    std::array<pollfd, 2> watched{{{STDIN_FILENO, POLLIN, 0}, {interrupt_fd(), POLLIN, 0}}};
    return poll(watched.data(), watched.size(), 1000) > 0 && watched[0].revents != 0;
  }

  Json handle(const Json& request) {
    const std::string ask = json_string(request, "ask");
    if (ask == "beat") return {{"event", "beat"}};
    try {
      if (ask != "start") return {{"event", "reply"}, {"value", answer(ask, request)}};
      start(request);
      return {};
    } catch (const std::runtime_error& error) {
      return {{"event", ask == "start" ? "refused" : "reply"},
              {ask == "start" ? "reason" : "error", error.what()}};
    }
  }

  Json answer(const std::string& ask, const Json& request) {
    if (ask == "listener") return family_ ? family_->listener() : Listener::kNone;
    if (ask == "machine") return facts_to_json(this_machine());
    if (ask == "ports") return ports_.reserve(request.at("count").get<int>());
    if (ask == "port") return port_obstacle(json_string(request, "host"), request.at("port").get<int>());
    if (ask == "route") return address_towards(json_string(request, "to"));
    if (ask == "gpus") return claim_gpus(request);
    if (ask == "gpu_growth") {
      const std::optional<double> growth = claim_.growth_mib();
      return growth ? Json(*growth) : Json();
    }
    if (ask == "stop") {
      family_.reset();
      return true;
    }
    if (ask == "gpu_neighbours") return claim_.held_by_others(std::min(gpu_wait_, kLongestAnswer));
    if (ask == "run") return run_helper_for_parent(request);
    if (ask == "exists") return access(json_string(request, "path").c_str(), F_OK) == 0;
    if (ask == "program") return find_program(json_string(request, "name")).has_value();
    if (ask == "hold_copy") {
      return static_cast<bool>(
          copies_.emplace_back(hold_copy(json_string(request, "path"), json_string(request, "identity"))));
    }
    if (ask == "programs")
      return hash_of_programs(
          {request.at("argv").get<Strings>(), request.at("env").get<EnvironmentChanges>()});
    if (ask == "environment") return hash_of_environment();
    if (ask == "ping") return true;
    throw std::runtime_error("a supervisor does not know the question '" + ask + "'");
  }

  Json claim_gpus(const Json& request) {
    Environment environment = request.at("masks").get<Environment>();
    environment.merge(current_environment());
    devices_ = list_gpus();
    gpu_wait_ = request.at("wait").get<double>();
    const std::string shortage =
        claim_.take(visible_gpus(devices_, environment), request.at("count").get<size_t>(),
                    request.at("busy_above").get<double>());
    if (!shortage.empty()) return {{"shortage", shortage}};
    return {{"mask", changes_to_json(gpu_mask(claim_.gpus(), environment))}};
  }

  void start(const Json& request) {
    import_secrets(request.at("secrets"));
    const ProcessSpec spec = spec_from_json(request.at("spec"));
    for (const int port : spec.ports) {
      if (const std::string obstacle = port_obstacle(spec.host, port); !obstacle.empty())
        throw std::runtime_error(obstacle);
    }
    // A container gets all the devices and the mask, as any process does: transfers may reach a peer's GPU.
    family_.emplace(spec, devices_);
  }

  unsigned lost_after_;
  PortReserver ports_;
  GpuClaim claim_;
  std::vector<Gpu> devices_;
  double gpu_wait_ = 0;
  std::vector<Fd> copies_;
  std::optional<Family> family_;
};

}  // namespace

int supervise() {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  prctl(PR_SET_NAME, "eb-supervisor");  // `killall evalbisect` must not take the one who cleans up.
  const std::string first = read_request();
  if (first.empty()) return 0;
  const Json hello = parse_json(first, {"the supervisor's input"});
  if (json_at(hello, "protocol") != kSupervisorProtocol) {
    emit_event({{"event", "refused"}, {"reason", host_name() + " has another version of evalbisect"}});
    return 0;
  }
  import_secrets(hello.at("secrets"));
  std::error_code absent_here;
  fs::current_path(json_string(hello, "cwd"), absent_here);
  raise_open_file_limit();
  std::signal(SIGALRM, cut_connection);

  Supervisor supervisor(static_cast<unsigned>(std::ceil(hello.at("lost_after").get<double>())));
  try {
    sweep_abandoned_leases();
    supervisor.serve();
  } catch (const Interrupted&) {
    // Said before the children are stopped, so that their end is not taken for a crash.
    emit_event({{"event", "refused"}, {"reason", "its supervisor was told to stop from outside"}});
  }
  return 0;
}

}  // namespace evalbisect
