#pragma once

#include <optional>
#include <span>
#include <vector>

#include "stats/pass_counts.h"

// Where a test's failure rate changes along a history. The input has one entry per commit that has results,
// oldest first. Chances are those of a test that is merely flaky: one whose results, whatever their rate, are
// as likely in any order.
namespace evalbisect {

// A history with steps must be this unlikely by chance, or else have no exception at all and at least
// kCleanStretch results between steps. bench/flaky_simulation.cpp measures the false alarms of the two.
inline constexpr double kStepChance = 0.004;
inline constexpr int kCleanStretch = 3;

struct RateStep {
  size_t at = 0;                    // The first entry after the step.
  size_t earliest = 0, latest = 0;  // The values of `at` that are at least a twentieth as likely.
  size_t from = 0, to = 0;          // The neighbouring steps, or the ends of the history.
  PassCounts before, after;         // Of [from, at) and [at, to).
  double chance = 1;

  bool rises() const { return after.failure_rate() > before.failure_rate(); }
  bool clean() const { return rate_fit(before) == 0 && rate_fit(after) == 0; }
};

// Every step of at least 25 points that is beyond chance, oldest first.
std::vector<RateStep> find_rate_steps(std::span<const PassCounts> history);

// The likeliest place in [from, to) for one step in the given direction, however weak the evidence.
std::optional<RateStep> likeliest_step(std::span<const PassCounts> history, size_t from, size_t to,
                                       bool rise);

}  // namespace evalbisect
