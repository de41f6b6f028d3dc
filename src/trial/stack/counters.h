#pragma once

#include <map>
#include <optional>
#include <string>

#include "recipe/plan/plan.h"

namespace evalbisect {

class Stack;

// By name, summed over labels. One that has the label worker="URL" is also under "NAME URL".
using CounterValues = std::map<std::string, double>;

// With so many requests for each worker, a router that chooses at random misses none.
inline constexpr int kRequestsForEachWorker = 16;

// Prometheus's text format.
CounterValues parse_counters(std::string_view text);

// Nothing if the process does not serve them.
std::optional<CounterValues> read_counters(const Stack& stack, const PlannedProcess& process);

// The counters of the processes that the engine's profile reads any from, by name.
using CounterSnapshot = std::map<std::string, CounterValues>;
CounterSnapshot snapshot_counters(const Stack& stack);

// The workers that served nothing between two snapshots, and those of which it is not known. The router has
// named those that are `seen`.
struct WorkerCheck {
  Strings idle, unknown;
};
WorkerCheck check_workers(const Engine& engine, const Plan& plan, const CounterSnapshot& before,
                          const CounterSnapshot& after, const std::set<std::string>& seen);

struct TransferCheck {
  enum class State { kVerified, kUnknown, kMissing };

  State state = State::kUnknown;
  std::string detail;
  std::string at_fault = "decode";
};

// Whether the KV cache moved for `answered` requests between two snapshots. Counters show that bytes moved,
// never that they were right.
TransferCheck check_transfer(const Engine& engine, const Plan& plan, const CounterSnapshot& before,
                             const CounterSnapshot& after, int answered);

// Tokens per speculative step, the least of the workers that decode. Nothing if it made no drafts, or does
// not say.
std::optional<double> read_accept_length(const Stack& stack, const CounterSnapshot& before,
                                         const CounterSnapshot& after);

}  // namespace evalbisect
