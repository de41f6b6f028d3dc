#include "workflow/symptom.h"

#include <gtest/gtest.h>

namespace evalbisect {
namespace {

TEST(Symptoms, ACollapseIsNotTheLossOfSomePoints) {
  const auto scored = [](int correct, int answered) {
    return evalbisect::Run{.outcome = Outcome::kAccuracyRegression,
                           .tally = {.planned = 1319, .answered = answered, .correct = correct}};
  };
  EXPECT_TRUE(same_symptom(scored(0, 8), scored(13, 1319)));
  EXPECT_TRUE(same_symptom(scored(800, 1319), scored(10, 25)));
  EXPECT_FALSE(same_symptom(scored(0, 8), scored(1100, 1319)));
  EXPECT_FALSE(same_symptom(scored(0, 8), evalbisect::Run{.outcome = Outcome::kCrashed}));
}

}  // namespace
}  // namespace evalbisect
