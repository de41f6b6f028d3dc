#include "workflow/baselines.h"

#include <gmock/gmock.h>

namespace evalbisect {
namespace {

// Passing runs of 1,000 questions, named a, b, c...
std::vector<Run> passing_history(const std::vector<int>& correct) {
  std::vector<Run> history;
  for (const int count : correct) {
    const std::string name(1, static_cast<char>('a' + history.size()));
    history.push_back(
        {.id = name,
         .finished = true,
         .outcome = Outcome::kPass,
         .tally = {.planned = 1000, .answered = 1000, .correct = count, .accuracy = count / 1000.0},
         .origin = "nightly",
         .started = name});
  }
  return history;
}

std::string chosen_ids(const std::vector<Run>& history,
                       const std::optional<BaselineDecision>& decision = {}) {
  std::string ids;
  for (const Run& run : choose_baseline(history, decision, [](const Run&) { return true; })) ids += run.id;
  return ids;
}

TEST(ChooseBaseline, KeepsTheFirstFiveAndDoesNotFollowASlide) {
  EXPECT_EQ(chosen_ids(passing_history({900, 905, 897, 902, 899, 901, 903})), "abcde");
  EXPECT_EQ(chosen_ids(passing_history({900, 888, 876, 864, 852, 840})), "ab");
}

TEST(ChooseBaseline, StartsAfreshAfterAClearImprovement) {
  EXPECT_EQ(chosen_ids(passing_history({600, 605, 900, 898})), "cd");
}

TEST(ChooseBaseline, LeavesOutGarbageFailuresAndProbes) {
  auto history = passing_history({10, 900, 900, 900, 900, 900});
  history[1].tally.losses["garbage"] = 101;
  history[2].outcome = Outcome::kAccuracyRegression;
  history[3].origin = "bisect";
  history[4].layout_drift.push_back({.drifted = true});
  EXPECT_EQ(chosen_ids(history), "f");
}

TEST(ChooseBaseline, ObeysAPerson) {
  using Kind = BaselineDecision::Kind;
  const auto history = passing_history({900, 900, 10, 12});
  EXPECT_EQ(chosen_ids(history, {{.kind = Kind::kPin, .runs = {"b"}}}), "b");
  EXPECT_EQ(chosen_ids(history, {{.kind = Kind::kAccept, .runs = {"c"}, .since = "c"}}), "cd");
  EXPECT_EQ(chosen_ids(history, {{.kind = Kind::kReset}}), "ab");
}

}  // namespace
}  // namespace evalbisect
