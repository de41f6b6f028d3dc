#include <gtest/gtest.h>

#include "support/simulated_fleet.h"

namespace evalbisect {
namespace {

class Fleets : public testing::Test {
 protected:
  Fleets() { fleet.questions = simulated::fixed_questions(440, 500); }

  // Loses or gains about so much in every launch, with no noise.
  void move_scores(int questions) { fleet.questions = simulated::fixed_questions(440 + questions, 500); }

  void record(size_t cells, double tau, int nights) {
    fleet.cells.assign(cells, {.tau = tau});
    for (int night = 0; night < nights; ++night) fleet.night();
  }

  simulated::Random random{1};
  simulated::FakeFleet fleet{{}, random};
};

TEST_F(Fleets, TheCellsOfAllShardsShareTheFalseAlarms) {
  record(4, 0, 1);
  EXPECT_EQ(fleet.night(0, 2).runs[0].gate.alpha, 0.01 / 4);
}

TEST_F(Fleets, ADropTooSmallToBlameOnOneCellFailsWhenOthersShareIt) {
  record(12, 0, 5);
  move_scores(-8);
  const size_t known = fleet.history.size();
  EXPECT_EQ(fleet.night(0, 1).runs[0].outcome, Outcome::kPass);
  fleet.history.resize(known);
  EXPECT_GE(std::ranges::count(fleet.night().runs, Outcome::kAccuracyRegression, &evalbisect::Run::outcome),
            9);
}

TEST_F(Fleets, TheNoiseOfOtherCellsCountsFromTheSecondNight) {
  record(30, 0.016, 1);
  const NightlyResult second = fleet.night();
  EXPECT_GT(second.runs.back().gate.tau, 0.011);
  EXPECT_GT(fleet.night(0, 1).runs[0].gate.tau, 0.012);
}

TEST_F(Fleets, ACellOutgrowsALuckyFirstRun) {
  record(10, 0.012, 5);
  fleet.cells.push_back({.tau = 0, .shifts = {-0.03}});
  for (int night = 0; night < 12; ++night) fleet.night(10);
  const evalbisect::Run last = fleet.night(10).runs[0];
  EXPECT_EQ(last.outcome, Outcome::kPass);
  EXPECT_NEAR(*last.gate.baseline_accuracy, 0.88, 0.003);
}

TEST_F(Fleets, TheUsualScorePassesAfterOneLuckyNight) {
  for (const int nights_before : {1, 2, 6}) {
    for (const int gain : {15, 20, 25, 30, 55}) {
      fleet.history.clear();
      record(1, 0, nights_before);
      move_scores(gain);
      fleet.night();
      move_scores(0);
      for (int night = 0; night < 3; ++night)
        EXPECT_EQ(fleet.night().runs[0].outcome, Outcome::kPass) << nights_before << " nights, then " << gain;
    }
  }
}

TEST_F(Fleets, UndoingAGainOfTwoNightsFails) {
  record(1, 0, 6);
  move_scores(30);
  record(1, 0, 2);
  move_scores(0);
  EXPECT_EQ(fleet.night().runs[0].outcome, Outcome::kAccuracyRegression);
}

TEST_F(Fleets, ASlideFromTheFirstNightIsCaught) {
  record(1, 0, 1);
  int lost = 0;
  while (lost < 100 && !is_fault(fleet.night().runs[0].outcome)) move_scores(-++lost);
  EXPECT_LE(lost, 15);
}

}  // namespace
}  // namespace evalbisect
