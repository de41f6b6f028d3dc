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
  struct AllWhole : RunReader {
    bool has_whole_answers(const Run& /*run*/) const override { return true; }
  };
  std::string ids;
  for (const Run& run : choose_baseline(history, decision, AllWhole()).runs) ids += run.id;
  return ids;
}

TEST(ChooseBaseline, KeepsTheFirstFiveAndDoesNotFollowASlide) {
  EXPECT_EQ(chosen_ids(passing_history({900, 905, 897, 902, 899, 901, 903})), "abcde");
  EXPECT_EQ(chosen_ids(passing_history({900, 888, 876, 864, 852, 840})), "abc");
}

TEST(ChooseBaseline, StartsAfreshAfterAClearImprovement) {
  EXPECT_EQ(chosen_ids(passing_history({600, 605, 900, 898})), "cd");
}

TEST(ChooseBaseline, OneLuckyRunDoesNotStartItAfresh) {
  EXPECT_EQ(chosen_ids(passing_history({848, 852, 885})), "abc");
  EXPECT_EQ(chosen_ids(passing_history({840, 845, 900})), "ab");
  EXPECT_EQ(chosen_ids(passing_history({840, 845, 900, 850, 848})), "abde");
  EXPECT_EQ(chosen_ids(passing_history({840, 842, 838, 841, 865, 900})), "abcde");
  EXPECT_EQ(chosen_ids(passing_history({840, 900, 840, 900})), "ac");
}

TEST(ChooseBaseline, AnAcceptedRunCountsHoweverHighItIs) {
  EXPECT_EQ(chosen_ids(passing_history({840, 900}),
                       {{.kind = BaselineDecision::Kind::kAccept, .runs = {"a", "b"}, .since = "a"}}),
            "ab");
}

TEST(ChooseBaseline, ALaunchInDoubtSharesTheFateOfTheLastOne) {
  auto history = passing_history({900, 880, 895});
  history[1].outcome = Outcome::kInconclusive;
  history[1].gate.drop = 0.02;
  history[2].gate = {.drop = 0.0125, .earlier_launches = {"b"}};
  EXPECT_EQ(chosen_ids(history), "abc");
  history[2].outcome = Outcome::kAccuracyRegression;
  EXPECT_EQ(chosen_ids(history), "a");
  history[2].outcome = Outcome::kInconclusive;
  EXPECT_EQ(chosen_ids(history), "abc");
  history[2].gate.drop = 0.04;
  EXPECT_EQ(chosen_ids(history), "a");
}

TEST(ChooseBaseline, ARunInDoubtJoinsOnlyIfItRepeatsAMember) {
  auto history = passing_history({900, 875});
  history[0].trial_key = "the old flags";
  std::tie(history[1].origin, history[1].outcome, history[1].gate.drop, history[1].trial_key) =
      std::tuple("run", Outcome::kInconclusive, 0.025, "new flags");
  EXPECT_EQ(chosen_ids(history), "a");
  history[1].trial_key = "the old flags";
  EXPECT_EQ(chosen_ids(history), "ab");
}

TEST(ChooseBaseline, APassThatWasNotJudgedCannotPullItDown) {
  EXPECT_EQ(chosen_ids(passing_history({900, 700, 901})), "ac");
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
