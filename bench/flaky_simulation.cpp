// How often `group` calls a flaky test regressed, and how often it finds a real step. The peer is the rule
// that people use by eye: three failures in a row at the newest end, after a pass. Exits 1 if 1% or more of
// the flaky tests are called regressed.

#include <fmt/format.h>

#include <ranges>

#include "history/verdict/judge.h"
#include "support/simulated_ci.h"

namespace evalbisect {
namespace {

constexpr int kTrials = 4000;
constexpr std::array kLengths{6, 10, 18, 40, 100, 400};

bool ends_with_three_failures(const TestHistory& history) {
  int failures = 0;
  for (const auto& base : history.bases | std::views::reverse) {
    if (base.passed > 0) return failures >= 3;
    failures += base.failed;
  }
  return false;
}

struct Shares {
  double regressed = 0, at_the_base = 0, by_eye = 0;
};

Shares simulate(HistoryDice& dice, int results, double early_rate, double late_rate, double late_score) {
  constexpr double kOne = 100.0 / kTrials;
  Shares shares;
  for (int trial = 0; trial < kTrials; ++trial) {
    TwoRateHistory drawn(dice, results, early_rate, late_rate, late_score);
    const TestHistory found = drawn.history.judge();
    shares.by_eye += ends_with_three_failures(found) ? kOne : 0;
    if (found.verdict != HistoryVerdict::kRegressed) continue;
    shares.regressed += kOne;
    shares.at_the_base += found.first_bad == fmt::format("c{}", drawn.first_late_base) ? kOne : 0;
  }
  return shares;
}

void print_header(std::string_view first) {
  fmt::print("\n| {} | {} |\n|---|{}\n", first, fmt::join(kLengths, " | "),
             replace_all(std::string(kLengths.size(), '-'), "-", "---|"));
}

double false_alarms(HistoryDice& dice) {
  constexpr std::array kRates{0.02, 0.1, 0.3, 0.5, 0.7, 0.9};
  print_header("no step: % called regressed (by eye), by number of results");
  Shares sum;
  for (const double rate : kRates) {
    fmt::print("| fails {:.0f}% |", rate * 100);
    for (const int results : kLengths) {
      const Shares shares = simulate(dice, results, rate, rate, 0.9);
      fmt::print(" {:.2f} ({:.1f}) |", shares.regressed, shares.by_eye);
      sum.regressed += shares.regressed;
      sum.by_eye += shares.by_eye;
    }
    fmt::print("\n");
  }
  constexpr double kCells = kRates.size() * kLengths.size();
  fmt::print("\nOf {:.0f} flaky tests: {:.2f}% ({:.1f}% by eye)\n", kCells * kTrials, sum.regressed / kCells,
             sum.by_eye / kCells);
  return sum.regressed / kCells;
}

void power(HistoryDice& dice) {
  print_header("a step halfway: % called regressed (at the right base)");
  for (const auto& [name, early, late, score] : {std::tuple("fails 0%, then 100%", 0.0, 1.0, 0.9),
                                                 {"fails 5%, then 95%", 0.05, 0.95, 0.9},
                                                 {"fails 5%, then 50%", 0.05, 0.5, 0.9},
                                                 {"scores 0.90, then 0.84", 0.0, 0.0, 0.84},
                                                 {"scores 0.90, then 0.87", 0.0, 0.0, 0.87}}) {
    fmt::print("| {} |", name);
    for (const int results : kLengths) {
      const Shares shares = simulate(dice, results, early, late, score);
      fmt::print(" {:.0f} ({:.0f}) |", shares.regressed, shares.at_the_base);
    }
    fmt::print("\n");
  }
}

}  // namespace
}  // namespace evalbisect

int main() {
  evalbisect::HistoryDice dice(1);
  const double percent = evalbisect::false_alarms(dice);
  evalbisect::power(dice);
  return percent < 1 ? 0 : 1;
}
