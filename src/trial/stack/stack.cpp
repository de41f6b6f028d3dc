#include "trial/stack/stack.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "check/wire.h"
#include "trial/stack/counters.h"

namespace evalbisect {
namespace {

// For a process to finish its traceback, or for its peer to be seen to have died first.
constexpr double kSettleSeconds = 1;

// Of reading one log while requests are in flight, so that a flood of output cannot starve them.
constexpr double kLogSlice = 0.25;

}  // namespace

Stack::Member::Member(const PlannedProcess& planned, Supervised& started, const LogRules& rules,
                      const fs::path& log_path)
    : role(planned.role),
      is_server(planned.is_server()),
      process(started),
      log(open_file(log_path, O_RDONLY)),
      scanner(rules) {}

void Stack::Member::read_log(double seconds) {
  struct stat facts{};
  if (fstat(log.get(), &facts) != 0) throw_errno("cannot read " + role + "'s log");
  for (const double deadline = now() + seconds; log_bytes_read < facts.st_size && now() < deadline;) {
    const auto block = read_some(log.get());
    if (!block || block->empty() || interrupt_signal() != 0) return;
    scanner.feed(*block);
    log_bytes_read += std::ssize(*block);
  }
}

Stack::Stack(const Experiment& experiment, Plan plan, Deployment& deployment, std::string source,
             fs::path logs)
    : plan_(std::move(plan)),
      engine_(experiment.engine),
      pins_(experiment.pins),
      source_(std::move(source)),
      headers_(auth_headers(experiment.questions)),
      logs_(std::move(logs)) {
  for (const PlannedProcess& process : plan_.processes)
    members_.emplace_back(process, deployment.start(process), engine_.log, logs_ / (process.role + ".log"));
}

Stack::~Stack() {
  for (Member& member : members_) member.process.request_stop();
}

const std::string& Stack::url(const std::string& role) const {
  return std::ranges::find(plan_.processes, role, &PlannedProcess::role)->url;
}

Strings Stack::server_roles() const {
  Strings roles;
  for (const Member& member : members_) {
    if (member.is_server) roles.push_back(member.role);
  }
  return roles;
}

HttpRequest Stack::request(const std::string& role, const std::string& path, double timeout) const {
  return {.url = url(role) + path, .headers = headers_, .timeout = timeout};
}

std::vector<int> Stack::fds() const {
  std::vector<int> fds;
  for (const Member& member : members_) {
    if (member.process.fd() >= 0) fds.push_back(member.process.fd());
  }
  return fds;
}

Stack::Member* Stack::first_ended() {
  const auto ended =
      std::ranges::find_if(members_, [](Member& member) { return member.process.ending().has_value(); });
  return ended == members_.end() ? nullptr : &*ended;
}

void Stack::check() {
  if (Member* ended = first_ended()) {
    // A router, or a server that complains of its peer, may only have been quicker to exit than the culprit.
    const auto follows = [](Member& member) {
      member.read_log();
      const auto found = member.scanner.finding();
      return !member.is_server || (found && found->signature.rank == LogSignature::Rank::kPeer);
    };
    if (follows(*ended) && ended->process.ending()->cause == Ending::Cause::kExited) {
      pause_for(kSettleSeconds);
      const auto culprit =
          std::ranges::find_if(members_, [&](Member& m) { return m.process.ending() && !follows(m); });
      if (culprit != members_.end()) ended = &*culprit;
    }
    throw fault_of_ending(*ended);
  }
  if (now() < next_log_read_) return;
  for (Member& member : members_) member.read_log(kLogSlice);
  next_log_read_ = now() + 0.1;
  const auto failing =
      std::ranges::find_if(members_, [](const Member& member) { return member.scanner.saw_fatal_error(); });
  if (serving_ || failing == members_.end()) return;
  if (!fatal_since_) fatal_since_ = now();
  if (now() - *fatal_since_ > kSettleSeconds)
    throw fault_of(*failing, Outcome::kStartupFailed, failing->role + " failed to start");
}

std::string Stack::progress() {
  std::string state;
  for (Member& member : members_) {
    member.read_log(kLogSlice);
    if (!member.is_server) continue;
    state += fmt::format("{} ", member.scanner.progress_lines());
    if (engine_.progress_counters.empty()) continue;
    const CounterValues counters = read_counters(*this, member.role).value_or(CounterValues{});
    // A counter that could not be read keeps its last value, so a flickering endpoint is not progress.
    for (const std::string& name : engine_.progress_counters) {
      double& seen = progress_seen_[member.role + name];
      if (counters.contains(name)) seen = counters.at(name);
      state += fmt::format("{} ", seen);
    }
  }
  return state;
}

void Stack::verify_listeners() {
  for (Member& member : members_) {
    if (member.process.listener() != Listener::kForeign) continue;
    check();
    throw Fault(Outcome::kInfrastructure,
                fmt::format("a process that evalbisect did not start answers at {}'s address, {}",
                            member.role, url(member.role)),
                member.role);
  }
}

void Stack::mark_serving() {
  for (Member& member : members_) {
    member.read_log();
    member.scanner.clear_errors();
  }
  serving_ = true;
}

Fault Stack::fault_of(Member& member, Outcome outcome, const std::string& what) {
  member.read_log();
  Diagnosis diagnosis = member.scanner.diagnosis();
  const auto found = member.scanner.finding();
  if (found && found->signature.infrastructure) outcome = Outcome::kInfrastructure;
  const bool refused_flag = outcome == Outcome::kStartupFailed && diagnosis.kind == "bad_flag";
  std::string reason = refused_flag && member.process.ending() ? member.role + " refused a flag" : what;
  if (!diagnosis.line.empty()) {
    reason += (what.starts_with(member.role) ? ": " : "; " + member.role + " logged: ") + diagnosis.line;
  } else if (member.process.ending() && !diagnosis.tail.empty()) {
    reason += "; its last line: " + diagnosis.tail.back();
  }
  return {outcome, reason, member.role, std::move(diagnosis)};
}

Fault Stack::fault_of_ending(Member& member) {
  const Ending ending = *member.process.ending();
  const std::string what = member.role + " " + ending.reason;
  if (ending.cause == Ending::Cause::kExited) {
    return serving_ ? fault_of(member, Outcome::kCrashed, what + " during the evaluation")
                    : fault_of(member, Outcome::kStartupFailed, what + " before it was ready");
  }
  // A program that is missing from the checkout is the commit's fault. A ready-made one that is named after
  // the commit or candidate was never built. Any other is the machine's fault.
  const std::string& program =
      std::ranges::find(plan_.processes, member.role, &PlannedProcess::role)->arguments[0].text;
  const auto lacks = [&](const std::string& part) {
    return ending.cause == Ending::Cause::kUnstartable && !part.empty() && contains(program, part);
  };
  if (lacks(source_)) return {Outcome::kStartupFailed, what, member.role};
  return {lacks(pins_.commit) || lacks(pins_.candidate) ? Outcome::kBuildFailed : Outcome::kInfrastructure,
          what, member.role};
}

Fault Stack::explain(Outcome outcome, const std::string& reason, const std::string& suspect) {
  if (outcome == Outcome::kRequestErrors) pause_for(0.2);  // The reply can overtake the log and the exit.
  if (Member* ended = first_ended()) return fault_of_ending(*ended);
  Member* blamed = nullptr;
  int best = 0;
  for (Member& member : members_) {
    member.read_log();
    if (serving_ && member.scanner.saw_fatal_error())
      return fault_of(member, Outcome::kCrashed, member.role + "'s engine died during the evaluation");
    // A server's own error beats the router's word, which can name the role that merely waited for the other.
    const auto found = member.scanner.finding();
    const bool own_error = found && found->signature.rank != LogSignature::Rank::kPeer && member.is_server;
    const bool peer_complains = std::ranges::any_of(members_, [&](const Member& other) {
      const auto theirs = other.scanner.finding();
      return &other != &member && member.is_server && theirs &&
             theirs->signature.rank == LogSignature::Rank::kPeer;
    });
    const bool hint = member.is_server && !member.scanner.diagnosis().line.empty();
    const int score = (own_error && serving_ ? 8 : 0) + (peer_complains ? 4 : 0) +
                      (member.role == suspect || members_.size() == 1 ? 2 : 0) + (hint || found ? 1 : 0);
    if (score > best) std::tie(best, blamed) = std::pair(score, &member);
  }
  return blamed == nullptr ? Fault(outcome, reason) : fault_of(*blamed, outcome, reason);
}

void Stack::move_logs(const fs::path& logs) {
  for (const Member& member : members_) {
    const std::string name = member.role + ".log";
    fs::rename(logs_ / name, logs / name);
    fs::copy_file(logs / name, logs_ / name);
  }
  logs_ = logs;
}

}  // namespace evalbisect
