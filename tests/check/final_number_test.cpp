#include "check/scoring/final_number.h"

#include <fmt/format.h>

#include "base/text.h"
#include "support/property.h"

namespace evalbisect {
namespace {

constexpr const char* kKiln = "A kiln fires 250 tiles a day. How many tiles does it fire in 50 days?";

// Each has N where the answer stands.
const Strings kEndings{"#### N",
                       "#### $N.00",
                       "#### N tiles",
                       "#### **N**\n\nCheck: 1 + 2 = 3",
                       "#### Step 2: Multiply\nThat makes N.",
                       "#### 1. Per day\n250\n#### 2. In all\n250 x 50 = **N**",
                       "#### 2) Total\nIt fires N tiles.",
                       "#### Final Answer\nN",
                       "#### Answer: N",
                       "#### \\boxed{N}",
                       "The kiln fires N tiles in 50 days.",
                       "The kiln fires **N** tiles in 7 weeks and 1 day.",
                       "**In 50 days it fires N tiles.**",
                       "It fires N tiles (about 9 pallets).",
                       "So 250 * 50 = N tiles over 7 weeks.",
                       "$$250 \\times 50 = N$$",
                       "\\[ \\boxed{N} \\]\nThat took 2 steps.",
                       "\\boxed{\\text{N tiles}}",
                       "\\boxed{\\$N}",
                       "\\boxed{250 \\times 50 = N}",
                       "\\boxed{N\\ \\text{cm}^2}",
                       "\\boxed{7}. No, that is wrong: \\boxed{N}",
                       "The floor covers N m^2.",
                       "The answer is N tiles, or 9 pallets.",
                       "**Final answer:** N\n\nI can show 2 other ways.",
                       "**Answer:** In 50 days the kiln fires N tiles.",
                       "**Answer:** After 37 days, it will have **N** tiles.",
                       "It fires **N** in total.\n\n*note: this assumes a 365-day year.*",
                       "The answer is 25. Wait, that is wrong. So it has **N** tiles.",
                       "<answer>N</answer> after 3 steps",
                       "<|begin_of_box|>N<|end_of_box|> in 3 steps",
                       "#### N\n\nQuestion: A hen lays 2 eggs.\nAnswer: <think>Easy.</think> #### 2"};

const Strings kThoughts{
    "",
    "First, 2 + 2 = 4.\n",
    "<think>Earlier ones closed with #### 5, or \\boxed{6}.\nQuestion: 7?</think>\n",
    "The answer is 3, I guess.\nQuestion: 7?\n</think>\n\n",
    "[THINK]#### 5[/THINK]",
    "<|channel|>analysis<|message|>#### 5<|end|><|start|>assistant<|channel|>final<|message|>",
    "analysisWe need \\boxed{5}.assistantfinal"};

TEST(FinalNumber, ReadsEveryWayToWriteIt) {
  EXPECT_PROPERTY([] {
    const int value = *rc::gen::resize(100, rc::gen::inRange(300, 20'000'000));
    const auto gap = *rc::gen::elementOf(Strings{"", ",", "{,}", "\\,", ",\\!", "\u202F", "\u00A0"});
    std::string digits = std::to_string(value);
    for (auto at = std::ssize(digits) - 3; at > 0; at -= 3) digits.insert(at, gap);
    for (const std::string& thought : kThoughts) {
      for (const std::string& ending : kEndings) {
        const std::string reply =
            thought + replace_all(replace_all(ending, "N", digits), digits + "o,", "No,");
        RC_ASSERT(reply + final_number(reply, kKiln).value_or("none") == reply + std::to_string(value));
      }
    }
  });
}

TEST(FinalNumber, TakesNothingFromThinking) {
  EXPECT_FALSE(final_number("<think>250 * 50 = 12500, but wait"));
  EXPECT_FALSE(final_number("<think>It is 12500.</think> I cannot say."));
  EXPECT_FALSE(final_number("<|channel|>analysis<|message|>It is 12500"));
}

TEST(FinalNumber, TakesNoPartOfAnotherValueForTheAnswer) {
  for (const char* reply : {R"(\boxed{18 + 7})", R"(\boxed{18 \text{ or } 25})", R"(\boxed{18\sqrt{2}})",
                            R"(\boxed{18 \times 10^{3}})", "The answer is 18 million."})
    EXPECT_NE(final_number(reply), "18") << reply;
  EXPECT_EQ(final_number("It costs $1.2 million."), "1200000");
}

TEST(FinalNumber, ReadsSignsAndFractions) {
  EXPECT_EQ(final_number("It ends at -$10."), "-10");
  EXPECT_EQ(final_number(R"(\boxed{-\dfrac{5}{2}})"), "-2.5");
  EXPECT_EQ(final_number("Answer: 3 + 4 = 7 pens. Then 7 * 2 = 14 pens."), "14");
}

}  // namespace
}  // namespace evalbisect
