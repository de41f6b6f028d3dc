#include "stats/drift.h"

#include <gtest/gtest.h>

namespace evalbisect {
namespace {

// Every log-probability is lower by so much. The five of a step lie `gap` apart.
FingerprintPass moved_by(double in_short, double in_long, double gap = 1.01) {
  FingerprintPass pass(kShortPrompts + 3, std::vector<TokenOdds>(4, {"0"}));
  for (size_t prompt = 0; prompt < pass.size(); ++prompt) {
    for (TokenOdds& step : pass[prompt]) {
      for (int rank = 0; rank < 5; ++rank)
        step.top[std::to_string(rank)] = -0.3 - gap * rank - (prompt < kShortPrompts ? in_short : in_long);
    }
  }
  return pass;
}

Drift drift_of(const FingerprintPass& pass, const Fingerprint& healthy) {
  return *measure_drift({.alone = pass}, std::vector(5, healthy));
}

// As llama.cpp with quantised weights on an H100: launches repeat, and batching moves them by 0.14.
const Fingerprint kNoisyWhenBatched{.alone = moved_by(0, 0), .together = moved_by(0.14, 0.14)};

TEST(Drift, TheLimitPartsTheHarmlessChangesThatWereMeasuredFromTheFaults) {
  EXPECT_FALSE(drift_of(moved_by(0.143, 0.143), kNoisyWhenBatched).drifted);
  EXPECT_TRUE(drift_of(moved_by(0.357, 0.357), kNoisyWhenBatched).drifted);
}

TEST(Drift, ShortPromptsUnderTheLimitAreNotCalledUntouched) {
  EXPECT_EQ(drift_of(moved_by(0, 1.4), kNoisyWhenBatched).onset, "only long prompts differ");
  EXPECT_EQ(drift_of(moved_by(0.2, 1.4), kNoisyWhenBatched).onset,
            "short prompts differ, and long ones far more");
}

TEST(Drift, RoundedLogitsMayMoveByAStep) {
  EXPECT_FALSE(drift_of(moved_by(0.1, 0.1, 1.125), {.alone = moved_by(0, 0, 1.125)}).drifted);
  EXPECT_TRUE(drift_of(moved_by(0.15, 0.15, 1.125), {.alone = moved_by(0, 0, 1.125)}).drifted);
  EXPECT_TRUE(drift_of(moved_by(0.1, 0.1), {.alone = moved_by(0, 0)}).drifted);
}

}  // namespace
}  // namespace evalbisect
