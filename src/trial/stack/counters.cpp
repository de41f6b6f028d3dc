#include "trial/stack/counters.h"

#include <fmt/format.h>

#include <set>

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

}  // namespace

CounterValues parse_counters(std::string_view text) {
  CounterValues values;
  for (const std::string& raw : split(text, '\n')) {
    const std::string_view line = trim(raw);
    const size_t name_end = line.find_first_of("{ ");
    if (line.starts_with('#') || name_end == std::string_view::npos) continue;
    const std::string_view rest = trim(line.substr(line[name_end] == '{' ? line.rfind('}') + 1 : name_end));
    if (const auto value = parse_double(rest.substr(0, rest.find(' '))))
      values[std::string(line.substr(0, name_end))] += *value;
  }
  return values;
}

std::optional<CounterValues> read_counters(const Stack& stack, const std::string& role) {
  HttpRequest request = stack.request(role, stack.engine().metrics);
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
  if (stack.plan().processes.size() > 1) {
    for (const TransferProof& proof : engine.proofs) roles.insert(proof.counter.role);
    for (const Counter& counter : engine.transfer_failures) roles.insert(counter.role);
  }
  if (!engine.drafts.empty()) roles.insert(stack.server_roles().back());
  CounterSnapshot snapshot;
  for (const std::string& role : roles) {
    if (auto values = read_counters(stack, role)) snapshot[role] = std::move(*values);
  }
  return snapshot;
}

TransferCheck check_transfer(const Engine& engine, const CounterSnapshot& before,
                             const CounterSnapshot& after, int answered) {
  using State = TransferCheck::State;
  for (const Counter& counter : engine.transfer_failures) {
    if (const double failed = growth(before, after, counter).value_or(0); failed > 0) {
      return {State::kMissing,
              fmt::format("{} transfers failed or were recomputed on decode, for {} ({}'s {})", failed,
                          count_of(answered, "reply", "replies"), counter.role, counter.name)};
    }
  }
  TransferCheck check{State::kUnknown, engine.proofs.empty()
                                           ? "the engine's profile names no transfer counters"
                                           : "the servers did not report their transfer counters"};
  for (const TransferProof& proof : engine.proofs) {
    const std::string& role = proof.counter.role;
    auto moved = growth(before, after, proof.counter);
    if (!moved && proof.starts_absent && before.contains(role) && after.contains(role) &&
        !after.at(role).empty())
      moved = 0;
    auto expected =
        proof.of.empty() ? std::optional<double>(answered) : growth(before, after, {role, proof.of});
    if (expected) *expected -= growth(before, after, {role, proof.less}).value_or(0);
    if (!moved || expected.value_or(0) <= 0)
      continue;  // With every prompt cached on decode, nothing has to move.
    const std::string detail = fmt::format(
        "{}'s {} grew by {} for {} {}", role, proof.counter.name, *moved, *expected,
        proof.of.empty() ? "replies" : "of " + proof.of + (proof.less.empty() ? "" : " less " + proof.less));
    if (*moved <= 0 || *moved < proof.share * *expected)
      return {State::kMissing, "decode computed prompts itself: " + detail};
    check = {State::kVerified, detail};
  }
  return check;
}

std::optional<double> read_accept_length(const Stack& stack, const CounterSnapshot& before,
                                         const CounterSnapshot& after) {
  const Engine& engine = stack.engine();
  const std::string role = stack.server_roles().back();
  if (const auto drafts = growth(before, after, {role, engine.drafts}); drafts > 0) {
    return 1 + growth(before, after, {role, engine.accepted_tokens}).value_or(0) / *drafts;
  }
  if (engine.accept_length.path.empty()) return std::nullopt;
  const Json info =
      try_parse_json(fetch(stack.request(role, engine.accept_length.path)).body).value_or(Json());
  const auto length = json_number(info, engine.accept_length.key);
  return length > 0 ? length : std::nullopt;
}

}  // namespace evalbisect
