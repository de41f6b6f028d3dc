#include "stats/gate.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "support/property.h"

namespace evalbisect {
namespace {

constexpr std::size_t kGsm8k = 1319;

Marks right_on(std::size_t from, std::size_t to, std::size_t questions = kGsm8k) {
  Marks marks(questions, false);
  for (std::size_t question = from; question < to; ++question) marks[question] = true;
  return marks;
}

BaselineSummary repeated(const Marks& run, std::size_t times, std::optional<double> tau = std::nullopt) {
  return summarise_runs(std::vector(times, run), tau);
}

// Sends the questions with a stride, so that a block of lost answers is spread over the run.
GateResult gate_all(const BaselineSummary& baseline, const Marks& marks) {
  BaselineGate gate(baseline);
  for (std::size_t sent = 0; sent < marks.size(); ++sent) {
    const std::size_t question = sent * 97 % marks.size();
    marks[question].has_value() ? gate.add(question, *marks[question]) : gate.skip(question);
  }
  return gate.result();
}

TEST(BaselineGate, StopsACollapseAfterAFewAnswers) {
  struct Example {
    std::size_t runs;
    double tau;
    std::size_t answers;
    double evidence;
  };
  for (const Example& example : {Example{1, 0, 12, 1550.17}, Example{1, 0.008, 12, 1066.03},
                                 Example{5, 0, 5, 2301.32}, Example{5, 0.008, 5, 1313.77}}) {
    BaselineGate gate(repeated(right_on(0, kGsm8k), example.runs, example.tau));
    for (std::size_t question = 0; question < 20; ++question) gate.add(question, false);
    EXPECT_NEAR(gate.evidence(), example.evidence, 0.01);
    EXPECT_EQ(gate.result().compared, example.answers);
    EXPECT_EQ(gate.result().verdict, GateVerdict::regression);
    EXPECT_TRUE(gate.result().stopped_early);
  }
}

TEST(BaselineGate, WeighsEachAnswerByTheQuestionsRecord) {
  BaselineGate gate({.passes = {2, 2, 1, 0, 2}, .scores = {0.8, 0.6}, .tau = 0.008});
  std::size_t question = 0;
  for (const bool correct : {false, true, false, true, false}) gate.add(question++, correct);
  EXPECT_NEAR(gate.evidence(), 0.96072, 1e-5);
}

TEST(BaselineGate, LaunchNoiseDecidesWhetherASmallDropCounts) {
  const std::vector<Marks> candidate{right_on(44, 1217)};
  const GateResult exact = judge_launches(repeated(right_on(0, 1207), 1, 0.0), candidate, {}).result;
  EXPECT_NEAR(exact.p, 1.69284e-6, 1e-11);
  EXPECT_NEAR(exact.drop, 0.0257771, 1e-7);
  EXPECT_NEAR(exact.upper_bound, 0.0349418, 1e-7);
  EXPECT_EQ(exact.verdict, GateVerdict::regression);

  const GateResult noisy = gate_all(repeated(right_on(0, 1207), 1), candidate[0]);
  EXPECT_NEAR(noisy.p, 0.0236279, 1e-7);
  EXPECT_NEAR(noisy.upper_bound, 0.0465223, 1e-7);
  EXPECT_EQ(noisy.verdict, GateVerdict::inconclusive);
}

TEST(BaselineGate, EstimatesLaunchNoiseFromSeveralRuns) {
  const std::vector runs{right_on(0, 1200), right_on(20, 1210), right_on(10, 1190)};
  const GateResult result = gate_all(summarise_runs(runs), right_on(50, 1195));
  EXPECT_NEAR(result.tau, 0.00769882, 1e-8);
  EXPECT_NEAR(result.p, 0.000255021, 1e-9);
  EXPECT_NEAR(result.upper_bound, 0.0500145, 1e-7);
  EXPECT_LT(result.expected - result.drop, result.band_low);
  EXPECT_GT(result.band_high, 1200.0 / kGsm8k);
}

TEST(BaselineGate, NeverPassesEarly) {
  BaselineGate gate(repeated(right_on(0, 200, 200), 5));
  for (std::size_t question = 0; question < 199; ++question) gate.add(question, true);
  EXPECT_EQ(gate.result().verdict, GateVerdict::inconclusive);
  gate.add(199, true);
  EXPECT_EQ(gate.result().verdict, GateVerdict::pass);
}

TEST(BaselineGate, JudgesTinySetsAndExtremeAccuracies) {
  for (const std::size_t size : {8U, 16U, 200U}) {
    const Marks all = right_on(0, size, size);
    const Marks none = right_on(0, 0, size);
    EXPECT_EQ(gate_all(repeated(all, 1), all).verdict, GateVerdict::pass);
    EXPECT_EQ(gate_all(repeated(all, 1), none).verdict, GateVerdict::regression);
    EXPECT_EQ(gate_all(repeated(none, 3), none).verdict, GateVerdict::pass);
    EXPECT_EQ(gate_all(repeated(none, 3), all).verdict, GateVerdict::pass);
  }
  EXPECT_EQ(gate_all(repeated(right_on(0, 8, 8), 1), right_on(1, 8, 8)).verdict, GateVerdict::inconclusive);
  EXPECT_EQ(gate_all({}, {}).verdict, GateVerdict::inconclusive);
}

TEST(BaselineGate, LeavesUnansweredQuestionsOutOnBothSides) {
  Marks before = right_on(0, 180, 200);
  Marks after = before;
  before[0].reset();
  std::fill_n(after.begin() + 1, 19, std::nullopt);
  const GateResult result = gate_all(repeated(before, 2), after);
  EXPECT_EQ(result.compared, 180U);
  EXPECT_EQ(result.drop, 0);
  EXPECT_EQ(result.verdict, GateVerdict::pass);
}

TEST(FloorGate, StopsACollapseAfterFiveAnswers) {
  FloorGate gate(0.85, kGsm8k);
  for (const double evidence : {3.03807, 13.0868, 68.5337, 393.007, 2354.23}) {
    EXPECT_EQ(gate.verdict(), GateVerdict::inconclusive);
    gate.add(false);
    EXPECT_NEAR(gate.evidence() / evidence, 1, 1e-5);
  }
  EXPECT_EQ(gate.verdict(), GateVerdict::regression);
}

TEST(FloorGate, ATiePasses) {
  for (const std::size_t right : {177U, 178U}) {
    FloorGate gate(0.89, 200);
    for (std::size_t sent = 0; sent < 200; ++sent) gate.add(sent * 97 % 200 < right);
    EXPECT_EQ(gate.required(), 178U);
    EXPECT_EQ(gate.verdict(), right == 178 ? GateVerdict::pass : GateVerdict::regression);
  }
}

TEST(FloorGate, WithNoEarlyStopAgreesWithTheScoreOfTheAnswered) {
  EXPECT_PROPERTY([](const std::vector<std::pair<bool, bool>>& questions) {
    const std::size_t percent = *rc::gen::inRange(0U, 101U);
    FloorGate gate(static_cast<double>(percent) / 100, questions.size(), 0);
    std::size_t answered = 0;
    std::size_t right = 0;
    for (const auto& [skipped, correct] : questions) {
      skipped ? gate.skip() : gate.add(correct);
      answered += skipped ? 0 : 1;
      right += !skipped && correct ? 1 : 0;
    }
    RC_ASSERT((gate.verdict() == GateVerdict::pass) == (answered > 0 && 100 * right >= percent * answered));
  });
}

TEST(Relaunch, PoolsLaunchesUntilASmallDropIsClear) {
  const BaselineSummary baseline = repeated(right_on(0, 1200), 5, 0.008);
  std::vector<Marks> launches{right_on(26, 1200)};
  EXPECT_EQ(judge_launches(baseline, launches, {}).result.verdict, GateVerdict::pass);
  EXPECT_TRUE(judge_launches(baseline, launches, {.launch_budget = 3}).launch_again);
  launches.push_back(right_on(0, 1170));
  const RelaunchDecision second = judge_launches(baseline, launches, {.launch_budget = 3});
  EXPECT_FALSE(second.launch_again);
  EXPECT_EQ(second.result.verdict, GateVerdict::regression);
  EXPECT_NEAR(second.result.drop, 28.0 / kGsm8k, 1e-12);
}

TEST(Relaunch, AHealthySecondLaunchClearsAnUnluckyFirst) {
  const std::vector<Marks> launches{right_on(20, 1200), right_on(0, 1202)};
  const RelaunchDecision decision =
      judge_launches(repeated(right_on(0, 1200), 5, 0.008), launches, {.launch_budget = 3});
  EXPECT_FALSE(decision.launch_again);
  EXPECT_EQ(decision.result.verdict, GateVerdict::pass);
}

TEST(Relaunch, StopsAtTheBudget) {
  const std::vector launches(2, right_on(1, 16, 16));
  const BaselineSummary baseline = repeated(right_on(0, 16, 16), 1);
  EXPECT_TRUE(judge_launches(baseline, launches, {.launch_budget = 3}).launch_again);
  const RelaunchDecision last = judge_launches(baseline, launches, {.launch_budget = 2});
  EXPECT_FALSE(last.launch_again);
  EXPECT_EQ(last.result.verdict, GateVerdict::inconclusive);
}

TEST(Relaunch, ABudgetOfOneIsTheSingleGate) {
  EXPECT_PROPERTY([](const std::vector<std::pair<bool, bool>>& questions) {
    Marks before;
    Marks after;
    for (const auto& [was, is] : questions) {
      before.emplace_back(was);
      after.emplace_back(is);
    }
    const GateResult single = gate_all(repeated(before, 1), after);
    RC_PRE(single.compared == questions.size() && questions.size() != 97);
    const RelaunchDecision pooled = judge_launches(repeated(before, 1), {&after, 1}, {});
    RC_ASSERT(!pooled.launch_again);
    RC_ASSERT(pooled.result.verdict == single.verdict);
    RC_ASSERT(pooled.result.upper_bound == single.upper_bound);
  });
}

}  // namespace
}  // namespace evalbisect
