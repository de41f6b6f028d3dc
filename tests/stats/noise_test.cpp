#include "stats/noise.h"

#include <gtest/gtest.h>

#include "stats/gate.h"

namespace evalbisect {
namespace {

Scatter scatter_at(double tau, double degrees) {
  constexpr double kSampling = 0.004 * 0.004;
  return {degrees, degrees * (tau * tau + kSampling), kSampling};
}

TEST(LearnNoise, ANewCellTakesTheNoiseOfTheOthers) {
  EXPECT_NEAR(typical_noise(learn_noise({})), 0.008, 0.0002);
  for (const double tau : {0.006, 0.012, 0.03})
    EXPECT_NEAR(typical_noise(learn_noise({}, std::vector(39, scatter_at(tau, 4)))) / tau, 1, 0.07);
}

TEST(LearnNoise, AnOddCellKeepsItsOwnNoiseAndSpoilsNoOthers) {
  std::vector others(39, scatter_at(0.006, 20));
  EXPECT_GT(typical_noise(learn_noise(scatter_at(0.02, 20), others)), 0.015);
  others[0] = scatter_at(0.3, 20);
  EXPECT_LT(typical_noise(learn_noise(scatter_at(0.006, 4), others)), 0.0063);
}

TEST(LearnNoise, RunsThatRepeatExactlyLeaveRoomForAHarmlessChange) {
  Marks before(1319, true);
  std::fill_n(before.begin(), 100, false);
  BaselineSummary baseline = summarise_runs(std::vector(5, before));
  baseline.noise = learn_noise({.degrees = 1000});
  baseline.later_runs = 15;
  Marks after = before;
  std::fill_n(after.begin() + 82, 18, true);
  std::fill_n(after.begin() + 100, 32, false);
  EXPECT_EQ(judge_launches(baseline, std::vector(3, after), {.launch_budget = 3}).result.verdict,
            GateVerdict::pass);
}

TEST(LearnNoise, ASlideIsNotTakenForNoise) {
  std::vector<double> scores;
  scores.reserve(60);
  for (int night = 0; night < 60; ++night) scores.push_back(0.9 - 0.001 * night);
  EXPECT_LT(typical_noise(learn_noise(scatter_of(scores, 0))), 0.006);
}

TEST(ShareOfNight, GrowsWithTheCellsThatShowADrop) {
  EXPECT_EQ(share_of_night(1, {}, 0.01), 1);
  EXPECT_EQ(share_of_night(40, {0.5, 0.002, 0.03}, 0.01), 1.0 / 40);
  EXPECT_EQ(share_of_night(40, {0.5, 0.0009, 0.0009, 0.0009}, 0.01), 4.0 / 40);
}

}  // namespace
}  // namespace evalbisect
