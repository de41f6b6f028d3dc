#include "trial/stack/counters.h"

#include <fmt/format.h>

#include <set>

#include "base/pattern.h"
#include "trial/stack/stack.h"

namespace evalbisect {
namespace {

// How much a counter grew. Nothing if the role does not list it afterwards, or could not be read at either
// time.
std::optional<double> growth(const CounterSnapshot& before, const CounterSnapshot& after,
                             const Counter& counter) {
  if (!before.contains(counter.role) || !after.contains(counter.role) ||
      !after.at(counter.role).contains(counter.name))
    return std::nullopt;
  const CounterValues& earlier = before.at(counter.role);
  return after.at(counter.role).at(counter.name) -
         (earlier.contains(counter.name) ? earlier.at(counter.name) : 0);
}

// The processes that hold a role's counters.
auto counted(const Plan& plan, const std::string& role) {
  return plan.processes | std::views::filter([role](const PlannedProcess& process) {
           return process.role == role && process.node == 0;
         });
}

std::optional<TransferCheck> check_failures(const Counter& counter, const Plan& plan,
                                            const CounterSnapshot& before, const CounterSnapshot& after,
                                            int answered) {
  double failed = 0;
  Strings where;
  Strings blamed;
  for (const PlannedProcess& process : counted(plan, counter.role)) {
    const double own = growth(before, after, {process.name, counter.name}).value_or(0);
    if (own <= 0) continue;
    failed += own;
    where.push_back(process.name);
    if (process.name != process.role) blamed.push_back(process.name);
    for (const PlannedProcess& worker : plan.workers()) {
      if (worker.name != worker.role &&
          growth(before, after, {process.name, counter.name + " " + worker.url}) > 0)
        blamed.push_back(worker.name);
    }
  }
  if (failed == 0) return std::nullopt;
  const std::string at_fault = blamed.size() == 1 ? blamed[0] : "decode";
  return TransferCheck{
      TransferCheck::State::kMissing,
      fmt::format("{} transfers failed or were recomputed on {}, for {} ({}'s {})", failed, at_fault,
                  count_of(answered, "reply", "replies"), join(where, " and "), counter.name),
      at_fault};
}

// A share of the replies is asked of a role's workers together, and something of each that served.
std::optional<TransferCheck> check_proof(const TransferProof& proof, const Plan& plan,
                                         const CounterSnapshot& before, const CounterSnapshot& after,
                                         int answered, const Strings& idle) {
  using State = TransferCheck::State;
  const auto judge = [&](const std::string& who, double moved, double expected, double share) {
    const std::string detail = fmt::format(
        "{}'s {} grew by {} for {} {}", who, proof.counter.name, moved, expected,
        proof.of.empty() ? "replies" : "of " + proof.of + (proof.less.empty() ? "" : " less " + proof.less));
    if (moved > 0 && moved >= share * expected) return TransferCheck{State::kVerified, detail};
    return TransferCheck{State::kMissing, "decode computed prompts itself: " + detail,
                         who == proof.counter.role ? "decode" : who};
  };
  std::optional<TransferCheck> check;
  double total = 0;
  bool all_known = true;
  for (const PlannedProcess& process : counted(plan, proof.counter.role)) {
    const std::string& name = process.name;
    if (std::ranges::count(idle, name) > 0) continue;
    auto moved = growth(before, after, {name, proof.counter.name});
    if (!moved && proof.starts_absent && before.contains(name) && after.contains(name) &&
        !after.at(name).empty())
      moved = 0;
    auto expected =
        proof.of.empty() ? std::optional<double>(answered) : growth(before, after, {name, proof.of});
    if (expected) *expected -= growth(before, after, {name, proof.less}).value_or(0);
    all_known &= moved && expected;
    if (!moved || expected.value_or(0) <= 0)
      continue;  // With every prompt cached on decode, nothing has to move.
    total += *moved;
    check = judge(name, *moved, *expected, proof.of.empty() ? 0 : proof.share);
    if (check->state == State::kMissing) return check;
  }
  if (!check || !all_known) return std::nullopt;
  return proof.of.empty() ? judge(proof.counter.role, total, answered, proof.share) : check;
}

}  // namespace

CounterValues parse_counters(std::string_view text) {
  CounterValues values;
  for (const std::string& raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    const size_t name_end = line.find_first_of("{ ");
    if (line.starts_with('#') || name_end == std::string_view::npos) continue;
    const std::string_view rest = trim(line.substr(line[name_end] == '{' ? line.rfind('}') + 1 : name_end));
    const auto value = parse_double(rest.substr(0, rest.find(' ')));
    if (!value) continue;
    const std::string name(line.substr(0, name_end));
    values[name] += *value;
    static const Pattern worker(R"re([{,]worker="([^"]+)")re");
    if (const auto label = worker.find(line)) values[name + " " + std::string(label->at(1))] += *value;
  }
  return values;
}

std::optional<CounterValues> read_counters(const Stack& stack, const PlannedProcess& process) {
  HttpRequest request = stack.request(process, stack.engine().metrics);
  HttpResponse response = fetch(request);
  if (response.status == 307) {  // SGLang mounts its metrics as a folder.
    request.url += "/";
    response = fetch(request);
  }
  return response.ok() ? std::optional(parse_counters(response.body)) : std::nullopt;
}

CounterSnapshot snapshot_counters(const Stack& stack) {
  const Engine& engine = stack.engine();
  std::set<std::string> roles;
  const Plan& plan = stack.plan();
  if (!plan.front().is_server()) {
    for (const TransferProof& proof : engine.proofs) roles.insert(proof.counter.role);
    for (const Counter& counter : engine.transfer_failures) roles.insert(counter.role);
  }
  if (!engine.drafts.empty()) roles.insert(plan.decoder().role);
  if (plan.has_several_workers() && !engine.progress_counters.empty()) roles.insert({"prefill", "decode"});
  CounterSnapshot snapshot;
  for (const std::string& role : roles) {
    for (const PlannedProcess& process : counted(plan, role)) {
      if (auto values = read_counters(stack, process)) snapshot[process.name] = std::move(*values);
    }
  }
  return snapshot;
}

WorkerCheck check_workers(const Engine& engine, const Plan& plan, const CounterSnapshot& before,
                          const CounterSnapshot& after, const std::set<std::string>& seen) {
  WorkerCheck check;
  for (const PlannedProcess& worker : plan.workers()) {
    if (worker.name == worker.role || seen.contains(worker.name)) continue;
    std::optional<double> work;
    for (const std::string& counter : engine.progress_counters)
      work = std::max(work, growth(before, after, {worker.name, counter}));
    const bool others_named = std::ranges::any_of(
        counted(plan, worker.role), [&](const PlannedProcess& other) { return seen.contains(other.name); });
    // The router's word counts first, since its health checks may move a counter too.
    if (others_named || work == 0) {
      check.idle.push_back(worker.name);
    } else if (!work) {
      check.unknown.push_back(worker.name);
    }
  }
  return check;
}

TransferCheck check_transfer(const Engine& engine, const Plan& plan, const CounterSnapshot& before,
                             const CounterSnapshot& after, int answered) {
  for (const Counter& counter : engine.transfer_failures) {
    if (const auto failure = check_failures(counter, plan, before, after, answered)) return *failure;
  }
  TransferCheck check{TransferCheck::State::kUnknown,
                      engine.proofs.empty() ? "the engine's profile names no transfer counters"
                                            : "the servers did not report their transfer counters"};
  const Strings idle = check_workers(engine, plan, before, after, {}).idle;
  for (const TransferProof& proof : engine.proofs) {
    check = check_proof(proof, plan, before, after, answered, idle).value_or(check);
    if (check.state == TransferCheck::State::kMissing) break;
  }
  return check;
}

std::optional<double> read_accept_length(const Stack& stack, const CounterSnapshot& before,
                                         const CounterSnapshot& after) {
  const Engine& engine = stack.engine();
  std::optional<double> least;
  for (const PlannedProcess& worker : counted(stack.plan(), stack.plan().decoder().role)) {
    std::optional<double> length;
    if (const auto drafts = growth(before, after, {worker.name, engine.drafts}); drafts > 0) {
      length = 1 + growth(before, after, {worker.name, engine.accepted_tokens}).value_or(0) / *drafts;
    } else if (!engine.accept_length.path.empty()) {
      const Json info =
          try_parse_json(fetch(stack.request(worker, engine.accept_length.path)).body).value_or(Json());
      length = json_number(info, engine.accept_length.key);
    }
    if (length > 0 && (!least || length < least)) least = length;
  }
  return least;
}

}  // namespace evalbisect
