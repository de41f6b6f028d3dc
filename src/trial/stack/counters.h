#pragma once

#include <map>
#include <optional>
#include <string>

#include "model/engine.h"

namespace evalbisect {

class Stack;

using CounterValues = std::map<std::string, double>;  // By name, summed over labels.

// Prometheus's text format.
CounterValues parse_counters(std::string_view text);

// Nothing if the role does not serve them.
std::optional<CounterValues> read_counters(const Stack& stack, const std::string& role);

// The counters of the roles that the engine's profile reads any from, by role.
using CounterSnapshot = std::map<std::string, CounterValues>;
CounterSnapshot snapshot_counters(const Stack& stack);

struct TransferCheck {
  enum class State { kVerified, kUnknown, kMissing };

  State state = State::kUnknown;
  std::string detail;
};

// Whether the KV cache moved for `answered` requests between two snapshots. Counters show that bytes moved,
// never that they were right.
TransferCheck check_transfer(const Engine& engine, const CounterSnapshot& before,
                             const CounterSnapshot& after, int answered);

// Tokens per speculative step on the server that decodes. Nothing if it made no drafts, or does not say.
std::optional<double> read_accept_length(const Stack& stack, const CounterSnapshot& before,
                                         const CounterSnapshot& after);

}  // namespace evalbisect
