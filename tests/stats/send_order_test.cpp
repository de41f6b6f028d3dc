#include "stats/send_order.h"

#include <gtest/gtest.h>

#include "support/simulated_engine.h"

namespace evalbisect {
namespace {

struct Stop {
  size_t arrived = 0;  // 0 if it never came.
  int stragglers = 0;
};

// Row and position are the same. `results` is like a baseline's marks.
Stop deliver(const std::string& results, const std::vector<size_t>& arrivals, const Gate& rules,
             const Reference& reference = {}, const StopRule& enough = {}) {
  std::vector<int> rows(results.size());
  std::iota(rows.begin(), rows.end(), 0);
  Judge judge(rules, reference, rows);
  SendOrder order(judge, enough, rows, 8);
  for (size_t count = 1; const size_t position : arrivals) {
    const char result = results[position];
    if (order.add(rows[position], result == '-' ? std::nullopt : std::optional(result == '1')) ||
        judge.decided())
      return {count, order.stragglers()};
    ++count;
  }
  return {};
}

std::vector<size_t> all_but_the_first(size_t slow, size_t count) {
  std::vector<size_t> arrivals(count - slow);
  std::iota(arrivals.begin(), arrivals.end(), slow);
  return arrivals;
}

// Says that it has enough after 16 answers, unless exactly `undecided` of those are right.
StopRule after_sixteen(int undecided = -1) {
  return [undecided](std::span<const SentAnswer> next, bool /*certain*/) {
    return next.size() >= 16 && std::ranges::count_if(next.first(16), &SentAnswer::correct) != undecided;
  };
}

TEST(SendOrder, ACollapseIsStoppedWhileTheFirstReplyIsOutstanding) {
  const std::string wrong(200, '0');
  const Reference reference{.baseline = Baseline{.runs = {5, {.marks = std::string(200, '1')}}}};
  EXPECT_EQ(deliver(wrong, all_but_the_first(1, 200), {}, reference).arrived, 5);
  EXPECT_EQ(deliver(wrong, all_but_the_first(1, 200), {.min_accuracy = 0.85}).arrived, 6);
  EXPECT_EQ(deliver(wrong, all_but_the_first(1, 200), {.min_accuracy = 0.85, .early_stop = false}).arrived,
            0);
}

TEST(SendOrder, NoOrderOfArrivalStopsALaunchThatWaitingWouldNot) {
  simulated::Random random(1);
  int stopped = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string before, after;
    for (int row = 0; row < 40; ++row) {
      before += random.chance(0.85) ? '1' : '0';
      after += random.chance(0.05) ? '-' : random.chance(0.6) ? '1' : '0';
    }
    const bool by_floor = trial % 2 == 0;
    const Gate rules{.min_accuracy = by_floor ? std::optional(0.6) : std::nullopt, .alpha = 0.3};
    const Reference reference{.baseline = by_floor ? std::nullopt
                                                   : std::optional(Baseline{.runs = {{.marks = before}}})};
    const bool by_waiting = deliver(after, all_but_the_first(0, 40), rules, reference).arrived > 0;
    stopped += by_waiting ? 1 : 0;
    std::vector<size_t> wrong_ones_first = random.order(40);
    std::ranges::stable_sort(wrong_ones_first, {}, [&](size_t row) { return after[row] != '0'; });
    for (const auto& arrivals : {random.order(40), wrong_ones_first})
      EXPECT_EQ(deliver(after, arrivals, rules, reference).arrived > 0, by_waiting) << before << " " << after;
  }
  EXPECT_GT(stopped, 30);
  EXPECT_LT(stopped, 170);
}

TEST(SendOrder, ASearchDoesWithoutAFewStragglersThatCannotChangeItsMind) {
  const std::string right(200, '1');
  const Stop stop = deliver(right, all_but_the_first(2, 200), {}, {}, after_sixteen());
  EXPECT_EQ(std::pair(stop.arrived, stop.stragglers), std::pair(size_t{16}, 2));
  EXPECT_EQ(deliver(right, all_but_the_first(2, 200), {}, {}, after_sixteen(15)).arrived, 0);
  EXPECT_EQ(deliver(right, all_but_the_first(5, 200), {}, {}, after_sixteen()).arrived, 0);
}

}  // namespace
}  // namespace evalbisect
