#include <gmock/gmock.h>

#include "stats/rate_steps.h"
#include "support/property.h"
#include "support/simulated_ci.h"

namespace evalbisect {
namespace {

using enum HistoryVerdict;
using testing::HasSubstr;

// "PP PF FF": a word for each base, a letter for each job. `adjust` gets each job and its number.
TestHistory judge_pattern(std::string_view pattern,
                          const std::function<void(SimulatedCi::Job&, int)>& adjust = {}) {
  SimulatedCi history;
  int base = 0;
  int number = 0;
  for (const char letter : pattern) {
    if (letter == ' ') {
      ++base;
      continue;
    }
    SimulatedCi::Job job{.base = base, .passed = letter == 'P', .runner = fmt::format("r{}", number)};
    if (adjust) adjust(job, number);
    history.add(job);
    ++number;
  }
  return history.judge();
}

TEST(Judge, ACleanStepIsARegressionWithItsExactChance) {
  const TestHistory found = judge_pattern("PPP PPP PPP FF F F FF F F F");
  EXPECT_EQ(found.verdict, kRegressed);
  EXPECT_EQ(found.last_good, "c2");
  EXPECT_EQ(found.first_bad, "c3");
  EXPECT_EQ(found.evidence, EvidenceStrength::kStrong);
  EXPECT_NEAR(1 / *found.chance, 48620, 0.1);
  EXPECT_THAT(found.runner_check, HasSubstr("9 different runners"));
}

TEST(Judge, VerdictsByPattern) {
  const std::vector<std::pair<std::string, HistoryVerdict>> cases{
      {"PP PP PP", kHealthy},
      {"FF FF FF FF", kAlwaysFailing},
      {"PF P F FP P F P PF F P", kFlaky},
      {"PPP FFF", kRegressed},
      {"P F", kUnclear},
      {"PPP PPP PPP F", kUnclear},
      {"FF P P", kUnclear},
      {"FFF FFF PPP PPP", kFixed},
      {"PPP PPP FFF FFF PPP PPP", kFixed},
      {"PPP PFP PPP PPP FFF FFF FPF FFF", kRegressed},
      {"FFF FFF PPP PPP F", kUnclear},
  };
  for (const auto& [pattern, verdict] : cases)
    EXPECT_EQ(name_of(judge_pattern(pattern).verdict), name_of(verdict)) << pattern;
  EXPECT_EQ(judge_pattern("PPP FFF").evidence, EvidenceStrength::kWeak);
}

TEST(Judge, FindsSeveralBreaksAndFixesThroughNoise) {
  const TestHistory found = judge_pattern("PPP PFP PPP FFF FFF FFF PPP PPP PPP PPP FFF FPF FFF FFF");
  Strings changes;
  for (const HistoryChange& change : found.changes) changes.push_back(change.kind + " " + change.after);
  EXPECT_THAT(changes, testing::ElementsAre("break c3", "fix c6", "break c10"));
  EXPECT_EQ(found.verdict, kRegressed);
  EXPECT_EQ(found.first_bad, "c10");
}

TEST(Judge, FindsAShortOutageInALongFlakyHistory) {
  HistoryDice dice(1);
  SimulatedCi history;
  for (int base = 0; base < 5000; ++base)
    history.add({base, (base < 3000 || base >= 3015) && dice.uniform() > 0.03});
  const TestHistory found = history.judge();
  EXPECT_EQ(found.verdict, kFixed);
  EXPECT_EQ(found.first_bad, "c3000");
  EXPECT_EQ(found.first_fixed, "c3015");
}

TEST(Judge, APullRequestsOwnFaultIsSetAside) {
  const auto one_author = [](SimulatedCi::Job& job, int number) {
    job.pull_request = job.passed ? std::to_string(number) : "77";
  };
  const TestHistory found = judge_pattern("PPP PPP PPP PF PF FP PF PF", one_author);
  EXPECT_EQ(found.verdict, kHealthy);
  EXPECT_THAT(found.notes, testing::Contains(HasSubstr("#77")));
  // With nothing else on the new bases, the branch may be broken as well.
  const TestHistory alone = judge_pattern("PPP PPP PPP F F F F F F", one_author);
  EXPECT_EQ(alone.verdict, kUnclear);
  EXPECT_THAT(alone.reason, HasSubstr("#77"));
}

TEST(Judge, ARetryThatPassesIsFlakiness) {
  const auto retried = [](SimulatedCi::Job& job, int) {
    job.pull_request = job.head = std::to_string(job.base);
  };
  EXPECT_EQ(judge_pattern("P P FP P P P", retried).verdict, kFlaky);
}

TEST(Judge, OneBadRunner) {
  const auto bad_box = [](SimulatedCi::Job& job, int number) {
    job.runner = job.passed ? fmt::format("r{}", number % 3) : "bad";
  };
  const TestHistory found = judge_pattern("PP PF PP PF PF PP PF PF PF", bad_box);
  EXPECT_EQ(found.verdict, kRunnerBound);
  EXPECT_THAT(found.reason, HasSubstr("runner bad"));
  EXPECT_FALSE(found.first_bad);
  EXPECT_EQ(judge_pattern("PPP PPP PPP FFF FPF FFF", bad_box).verdict, kRunnerBound);
  EXPECT_EQ(judge_pattern("PPP PPP PPP FFF FFF FFF", bad_box).verdict, kUnclear);
}

TEST(Judge, ARunnerThatGoesBadIsNotACommit) {
  const auto two_boxes = [](SimulatedCi::Job& job, int number) { job.runner = number % 2 == 0 ? "a" : "b"; };
  EXPECT_EQ(judge_pattern("PP PP PP PP PP PP PP PP PF PF PF PF PF PF PF PF", two_boxes).verdict,
            kRunnerBound);
}

TEST(Judge, ABadRunnerDoesNotHideOrMoveARealStep) {
  const auto third_is_bad = [](SimulatedCi::Job& job, int number) {
    job.runner = fmt::format("r{}", number % 3);
  };
  const TestHistory found = judge_pattern("PPF PPF PPF PPF PPF PPF FFF FFF FFF FFF", third_is_bad);
  EXPECT_EQ(found.verdict, kRegressed);
  EXPECT_EQ(found.first_bad, "c6");
  EXPECT_THAT(found.notes, testing::Contains(HasSubstr("runner r2")));
}

TEST(Judge, ImageAndCommit) {
  const auto by_result = [](SimulatedCi::Job& job, int) { job.image = job.passed ? "old" : "new"; };
  const TestHistory together = judge_pattern("PPP PPP PPP FFF FFF FFF", by_result);
  EXPECT_EQ(together.verdict, kUnclear);
  EXPECT_THAT(together.reason, HasSubstr("cannot separate commit from image"));
  EXPECT_EQ(judge_pattern("PPP PPP PPPF FFFP FFF FFF", by_result).verdict, kImageBound);
  const auto earlier = [](SimulatedCi::Job& job, int) { job.image = job.base < 2 ? "old" : "new"; };
  EXPECT_EQ(judge_pattern("PPP PPP PPP FFF FFF FFF", earlier).verdict, kRegressed);
}

TEST(Judge, AStepInAccuracyAboveTheFloor) {
  const auto scores = [](double late, bool new_image) {
    return [=](SimulatedCi::Job& job, int number) {
      job.accuracy = (number == 1 ? 0.71 : job.base < 4 ? 0.94 : late) + 0.003 * (number % 3);
      job.image = new_image && job.base >= 4 ? "new" : "old";
    };
  };
  const std::string green = "PPP PPP PPP PPP PPP PPP PPP PPP";
  const TestHistory found = judge_pattern(green, scores(0.90, false));
  EXPECT_EQ(found.verdict, kRegressed);
  EXPECT_EQ(found.first_bad, "c4");
  EXPECT_THAT(found.reason, HasSubstr("fell from 0.943 to 0.903"));
  EXPECT_EQ(judge_pattern(green, scores(0.93, false)).verdict, kHealthy);
  EXPECT_EQ(judge_pattern(green, scores(0.98, false)).verdict, kHealthy);
  EXPECT_EQ(judge_pattern(green, scores(0.85, true)).verdict, kUnclear);
}

TEST(Judge, FewFlakyTestsAreCalledRegressed) {
  HistoryDice dice(7);
  int alarms = 0;
  for (int trial = 0; trial < 1500; ++trial) {
    const double rate = 0.02 + 0.6 * dice.uniform();
    alarms +=
        TwoRateHistory(dice, 6 + dice.below(55), rate, rate).history.judge().verdict == kRegressed ? 1 : 0;
  }
  EXPECT_LT(alarms, 15);
}

TEST(Judge, AnyHistoryGivesAConsistentAnswer) {
  EXPECT_PROPERTY([](const std::vector<std::array<uint8_t, 5>>& rows) {
    SimulatedCi history;
    for (const auto& [base, noise, runner, image, score] : rows) {
      history.add({base % 12, (base % 12 < 6) == (noise % 8 != 0), std::string(runner % 3, 'r'),
                   std::string(image % 2, 'i'), std::string(noise % 5, '1'), "", score / 255.0});
    }
    const TestHistory found = history.judge();
    int jobs = 0;
    for (const BaseTally& base : found.bases) jobs += base.passed + base.failed;
    RC_ASSERT(jobs == static_cast<int>(rows.size()));
    if (found.verdict != kRegressed) return;
    RC_ASSERT(std::stoi(found.last_good->substr(1)) < std::stoi(found.first_bad->substr(1)));
  });
}

TEST(RateSteps, TheChanceOfASplitIsThatOfEnumeratingEveryOrder) {
  const auto best_fit = [](unsigned failures) {
    std::vector<PassCounts> history(12);
    for (size_t i = 0; i < history.size(); ++i) history[i].add((failures >> i & 1) == 0);
    const auto step = likeliest_step(history, 0, history.size(), true);
    return step ? std::pair(rate_fit(step->before) + rate_fit(step->after), step->chance)
                : std::pair(-1e9, 1.0);
  };
  const auto [observed, chance] = best_fit(0b111100000100);
  int as_good = 0;
  for (unsigned order = 0; order < 1U << 12; ++order) {
    as_good += std::popcount(order) == 5 && best_fit(order).first >= observed - 1e-9 ? 1 : 0;
  }
  EXPECT_NEAR(chance, as_good / 792.0, 1e-9);
}

}  // namespace
}  // namespace evalbisect
