#include "base/chance.h"

#include <gtest/gtest.h>

namespace evalbisect {
namespace {

TEST(Chances, AreNeverRoundedToImpossibleOrCertain) {
  EXPECT_EQ(format_chance(0.0009), "under 0.1%");
  EXPECT_EQ(format_chance(0.001), "0.1%");
  EXPECT_EQ(format_chance(0.98999), "98.9%");
  EXPECT_EQ(format_chance(1), "99.9%");
  EXPECT_EQ(format_share(0), "0%");
  EXPECT_EQ(format_share(1.0 / 300), "under 1%");
  EXPECT_EQ(format_share(299.0 / 300), "over 99%");
  EXPECT_EQ(format_share(1), "100%");
  EXPECT_EQ(format_p_value(0), "p < 1e-300");
  EXPECT_EQ(format_p_value(0.0312), "p = 0.031");
  EXPECT_EQ(format_p_value(0.996), "p > 0.99");
}

}  // namespace
}  // namespace evalbisect
