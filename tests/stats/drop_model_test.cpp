#include "stats/drop_model.h"

#include <gtest/gtest.h>

#include <numeric>

#include "stats/answers.h"
#include "support/simulated_engine.h"

namespace evalbisect {
namespace {

constexpr ScoreNoise kFullRun{.accuracy = 0.9, .questions = 1319, .disagreement = 0.04, .tau = 0.008};

double odds_of_fault(const DropModel& model, const ScoreTally& tally, double fluke) {
  const LaunchLikelihood launch = model.likelihood(tally, fluke);
  const std::vector<double>& prior = model.prior();
  return std::inner_product(prior.begin(), prior.end(), launch.faulty.begin(), 0.0) /
         std::inner_product(prior.begin(), prior.end(), launch.clean.begin(), 0.0);
}

TEST(DropModel, OneCollapseIsNoProofWhereNodesCanBeBad) {
  const ScoreTally collapse{.questions = 16, .right = 0, .expected = 15};
  EXPECT_GT(odds_of_fault(DropModel(kFullRun), collapse, 0), 1e4);
  EXPECT_LT(odds_of_fault(DropModel(kFullRun), collapse, 0.01), 200);
}

TEST(DropModel, AScoreFarAboveTheBaselineIsClean) {
  EXPECT_LT(odds_of_fault(DropModel(kFullRun), {.questions = 1319, .right = 1319, .expected = 1187}, 0.01),
            0.1);
}

TEST(DropModel, ConsidersOnlyDropsThatTheQuestionsCanShow) {
  EXPECT_NEAR(DropModel(kFullRun).smallest_drop(), 0.018, 1e-9);
  ScoreNoise noise = kFullRun;
  noise.questions = 20;
  EXPECT_GT(DropModel(noise).smallest_drop(), 0.05);
  noise.accuracy = 0.02;
  EXPECT_TRUE(DropModel(noise).prior().empty());
}

std::vector<SentAnswer> answers_with_step(std::size_t step, double before, double after,
                                          simulated::Random& random) {
  std::vector<SentAnswer> answers(300);
  for (std::size_t sent = 0; sent < answers.size(); ++sent) {
    answers[sent] = {sent, random.chance(sent < step ? before : after)};
  }
  return answers;
}

TEST(LateOnset, FindsAStepDownAndNothingElse) {
  simulated::Random random(1);
  for (int trial = 0; trial < 100; ++trial) {
    EXPECT_NEAR(static_cast<double>(late_onset(answers_with_step(80, 0.9, 0.01, random))), 80, 6);
    EXPECT_EQ(late_onset(answers_with_step(80, 0.4, 0.4, random)), 0U);
    EXPECT_EQ(late_onset(answers_with_step(80, 0.1, 0.9, random)), 0U);
  }
  EXPECT_EQ(late_onset({}), 0U);
}

}  // namespace
}  // namespace evalbisect
