#include "trial/stack/stack.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "check/wire.h"
#include "trial/stack/counters.h"

namespace evalbisect {
namespace {

// For a process to finish its traceback, or for its peer to be seen to have died first.
constexpr double kSettleSeconds = 1;

// Of reading one log while requests are in flight, so that a flood of output cannot starve them.
constexpr double kLogSlice = 0.25;

LogRules rules_for(const PlannedProcess& process, LogRules rules) {
  const std::string command = join(process.argv(), " ");
  std::erase_if(rules.errors, [&](const LogSignature& signature) {
    return !signature.unless.empty() && Pattern(signature.unless).found_in(command);
  });
  return rules;
}

}  // namespace

Stack::Member::Member(const PlannedProcess& planned, Supervised& started, const LogRules& rules,
                      const fs::path& log_path)
    : plan(planned),
      process(started),
      log(open_file(log_path, O_RDONLY)),
      scanner(rules_for(planned, rules)) {}

void Stack::Member::read_log(double seconds) {
  struct stat facts{};
  if (fstat(log.get(), &facts) != 0) throw_errno("cannot read " + plan.name + "'s log");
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
      deployment_(deployment),
      engine_(experiment.engine),
      pins_(experiment.pins),
      source_(std::move(source)),
      headers_(auth_headers(experiment.questions)),
      logs_(std::move(logs)),
      longest_silent_work_(experiment.startup_timeout) {}

Stack::~Stack() {
  for (Member& member : members_) member.process.request_stop();
}

void Stack::start(int turn) {
  for (const PlannedProcess& process : plan_.processes) {
    if (process.turn == turn)
      members_.emplace_back(process, deployment_.start(process), engine_.log,
                            logs_ / (process.name + ".log"));
  }
}

bool Stack::listens(const PlannedProcess& process) {
  return std::ranges::any_of(members_, [&](Member& member) {
    return &member.plan == &process && member.process.listener() != Listener::kNone;
  });
}

std::string Stack::named_in(const std::string& error) const {
  std::set<std::string> workers;
  for (const PlannedProcess& worker : plan_.workers()) {
    const std::string address = worker.url.substr(worker.url.find("//") + 2);
    if (Pattern(R"(\Q)" + address + R"(\E\b)").found_in(error)) workers.insert(worker.name);
  }
  if (workers.size() == 1 && plan_.has_several_workers()) return *workers.begin();
  const bool prefill = contains(lower(error), "prefill");
  const bool decode = contains(lower(error), "decode");
  return prefill == decode ? "" : prefill ? "prefill" : "decode";
}

HttpRequest Stack::request(const PlannedProcess& process, const std::string& path, double timeout) const {
  return {.url = process.url + path, .headers = headers_, .timeout = timeout};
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
      return member.plan.kind == Service::Kind::kRouter ||
             (found && found->signature.rank == LogSignature::Rank::kPeer);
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
    throw fault_of(*failing, Outcome::kStartupFailed, describe(failing->plan) + " failed to start");
}

std::string Stack::progress() {
  std::string state;
  for (Member& member : members_) {
    member.read_log(kLogSlice);
    if (!member.plan.is_server()) continue;
    state += fmt::format("{} ", member.scanner.progress_lines());
    if (member.scanner.works_silently(longest_silent_work_)) state += fmt::format("{} ", now());
    if (engine_.progress_counters.empty() || !member.plan.is_worker()) continue;
    const CounterValues counters = read_counters(*this, member.plan).value_or(CounterValues{});
    // A counter that could not be read keeps its last value, so a flickering endpoint is not progress.
    for (const std::string& name : engine_.progress_counters) {
      double& seen = progress_seen_[member.plan.name + name];
      if (counters.contains(name)) seen = counters.at(name);
      state += fmt::format("{} ", seen);
    }
  }
  return state;
}

void Stack::verify_listeners() {
  for (Member& member : members_) {
    if (member.plan.node > 0 || member.process.listener() != Listener::kForeign) continue;
    check();
    throw Fault(Outcome::kInfrastructure,
                fmt::format("a process that evalbisect did not start answers at {}'s address, {}",
                            member.plan.name, member.plan.url),
                member.plan.name);
  }
}

void Stack::mark_serving() {
  for (Member& member : members_) {
    member.read_log();
    const auto found = member.scanner.finding();
    if (found && found->signature.fatal && found->signature.infrastructure)
      throw fault_of(member, Outcome::kInfrastructure, describe(member.plan) + " failed to start");
    member.scanner.clear_errors();
  }
  if (const std::string name = engine_.takes_gpu_memory ? deployment_.server_off_its_gpus() : "";
      !name.empty()) {
    throw Fault(Outcome::kInfrastructure,
                name +
                    " was given a GPU but took none of its memory, so it must have fallen back to the CPU; "
                    "if that is meant, set runner.gpus to false",
                name);
  }
  serving_ = true;
}

Fault Stack::fault_of(Member& member, Outcome outcome, const std::string& what) {
  member.read_log();
  Diagnosis diagnosis = member.scanner.diagnosis();
  const auto found = member.scanner.finding();
  if (found && found->signature.infrastructure) outcome = Outcome::kInfrastructure;
  const bool refused_flag = outcome == Outcome::kStartupFailed && diagnosis.kind == "bad_flag";
  std::string reason =
      refused_flag && member.process.ending() ? describe(member.plan) + " refused a flag" : what;
  if (!diagnosis.line.empty()) {
    reason += (what.starts_with(member.plan.name) ? ": " : "; " + describe(member.plan) + " logged: ") +
              diagnosis.line;
  } else if (member.process.ending() && !diagnosis.tail.empty()) {
    reason += "; its last line: " + diagnosis.tail.back();
  }
  return {outcome, reason, member.plan.name, std::move(diagnosis)};
}

Fault Stack::fault_of_ending(Member& member) {
  const Ending ending = *member.process.ending();
  const std::string what = describe(member.plan) + " " + ending.reason;
  if (ending.cause == Ending::Cause::kExited) {
    return serving_ ? fault_of(member, Outcome::kCrashed, what + " during the evaluation")
                    : fault_of(member, Outcome::kStartupFailed, what + " before it was ready");
  }
  // A program that is missing from the checkout is the commit's fault. A ready-made one that is named after
  // the commit or candidate was never built. Any other is the machine's fault.
  const std::string& program = member.plan.arguments[0].text;
  const auto lacks = [&](const std::string& part) {
    return ending.cause == Ending::Cause::kUnstartable && !part.empty() && contains(program, part);
  };
  if (lacks(source_)) return {Outcome::kStartupFailed, what, member.plan.name};
  return {lacks(pins_.commit) || lacks(pins_.candidate) ? Outcome::kBuildFailed : Outcome::kInfrastructure,
          what, member.plan.name};
}

// A server's own error beats the router's word, which can name the role that merely waited for the other.
int Stack::blame_score(const Member& member, const std::string& suspect) const {
  const bool is_server = member.plan.is_server();
  const auto found = member.scanner.finding();
  const bool own_error = found && found->signature.rank != LogSignature::Rank::kPeer && is_server;
  const bool peer_complains = std::ranges::any_of(members_, [&](const Member& other) {
    const auto theirs = other.scanner.finding();
    return other.plan.role != member.plan.role && is_server && theirs &&
           theirs->signature.rank == LogSignature::Rank::kPeer;
  });
  const bool named = member.plan.name == suspect || member.plan.role == suspect ||
                     (&member.plan == &plan_.front() && is_server);
  const bool hint = is_server && !member.scanner.diagnosis().line.empty();
  return (own_error && serving_ ? 8 : 0) + (peer_complains ? 4 : 0) + (named ? 2 : 0) +
         (hint || found ? 1 : 0);
}

Fault Stack::explain(Outcome outcome, const std::string& reason, const std::string& suspect) {
  if (outcome == Outcome::kRequestErrors) pause_for(0.2);  // The reply can overtake the log and the exit.
  if (Member* ended = first_ended()) return fault_of_ending(*ended);
  for (Member& member : members_) {
    member.read_log();
    if (serving_ && member.scanner.saw_fatal_error())
      return fault_of(member, Outcome::kCrashed,
                      describe(member.plan) + "'s engine died during the evaluation");
  }
  Member* blamed = nullptr;
  int best = 0;
  bool tied = false;  // With another worker of its role.
  for (Member& member : members_) {
    const int score = blame_score(member, suspect);
    if (score > best) std::tie(best, blamed, tied) = std::tuple(score, &member, false);
    if (blamed != nullptr && score == best)
      tied |= member.plan.role == blamed->plan.role && member.plan.worker != blamed->plan.worker;
  }
  if (blamed == nullptr) return {outcome, reason};
  Fault fault = fault_of(*blamed, outcome, reason);
  if (tied) fault.role = blamed->plan.role;
  return fault;
}

void Stack::move_logs(const fs::path& logs) {
  for (const Member& member : members_) {
    const std::string name = member.plan.name + ".log";
    fs::rename(logs_ / name, logs / name);
    fs::copy_file(logs / name, logs_ / name);
  }
  logs_ = logs;
}

}  // namespace evalbisect
