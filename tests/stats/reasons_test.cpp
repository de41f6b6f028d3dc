// The words in which the judge gives its verdict.

#include <gmock/gmock.h>

#include "stats/judge.h"

namespace evalbisect {
namespace {

std::string marks_with(size_t right, size_t questions) {
  return std::string(right, '1') + std::string(questions - right, '0');
}

// Asks the questions in the order of `marks`, until the judge has decided or `most` are answered.
Run judged_run(const std::string& marks, const Gate& gate, const Reference& reference = {},
               size_t most = SIZE_MAX) {
  std::vector<int> rows(marks.size());
  std::iota(rows.begin(), rows.end(), 0);
  Judge judge(gate, reference, rows);
  Run run;
  std::vector<Answer> answers;
  while (answers.size() < std::min(most, marks.size()) && !judge.decided()) {
    Answer& answer = answers.emplace_back();
    answer.row = run.tally.answered++;
    answer.correct = marks[answer.row] == '1';
    run.tally.correct += answer.correct ? 1 : 0;
    judge.add(answer.row, answer.correct);
  }
  run.tally.planned = static_cast<int>(marks.size());
  run.tally.accuracy = 1.0 * run.tally.correct / run.tally.answered;
  run.stopped_early = answers.size() < marks.size();
  judge.conclude(run, answers);
  return run;
}

TEST(Reasons, AMissWithinNoiseFailsButIsNotFarBelow) {
  const Gate gate{.min_accuracy = 0.75};
  const evalbisect::Run whole = judged_run(marks_with(29, 40), gate);
  EXPECT_EQ(whole.reason,
            "29 of 40 right (0.725), 1 short of the floor of 0.75, but within the noise of 40 questions");
  const evalbisect::Run stopped = judged_run(marks_with(25, 36) + "1111", gate);
  EXPECT_EQ(stopped.reason,
            "25 of 36 right (0.694), below the floor of 0.75, but within the noise of 36 questions; stopped "
            "after 36 of 40 questions");
  EXPECT_EQ(whole.outcome, Outcome::kAccuracyRegression);
  EXPECT_EQ(stopped.outcome, Outcome::kAccuracyRegression);
}

TEST(Reasons, ACollapseIsNotCalledNoiseBecauseTheFloorIsLow) {
  Reference reference{.baseline = Baseline()};
  reference.baseline->runs.emplace_back().marks = marks_with(10, 16);
  EXPECT_THAT(judged_run(marks_with(0, 16), {.min_accuracy = 0.1}, reference).reason,
              testing::HasSubstr("below the floor of 0.1, and far below the baseline's 0.625"));
}

TEST(Reasons, OnlyALargeMissIsFarBelow) {
  const Gate whole{.min_accuracy = 0.75, .early_stop = false};
  EXPECT_EQ(judged_run(marks_with(8, 40), whole).reason,
            "8 of 40 right (0.200), far below the floor of 0.75");
  std::string one_in_five;
  while (one_in_five.size() < 40) one_in_five += "10000";
  EXPECT_THAT(judged_run(one_in_five, {.min_accuracy = 0.75}).reason,
              testing::HasSubstr("far below the floor of 0.75; stopped"));
  EXPECT_EQ(judged_run(marks_with(700, 1000), whole).reason,
            "700 of 1000 right (0.700), 50 short of the floor of 0.75");
}

TEST(Reasons, ASearchsCutOffIsNotCalledTheFloor) {
  const Gate gate{.min_accuracy = 0.7};
  const Reference search{.cut_off = 0.65};
  EXPECT_THAT(judged_run(marks_with(90, 100), gate, search, 64).reason,
              testing::HasSubstr("not held to the floor of 0.7;"));
  EXPECT_THAT(judged_run(marks_with(0, 100), gate, search).reason,
              testing::HasSubstr("far below this search's cut-off of 0.65;"));
  EXPECT_EQ(judged_run(marks_with(66, 100), gate, search).outcome, Outcome::kPass);
}

TEST(Reasons, ADropOverSeveralLaunchesComesWithTheirMean) {
  Reference reference{.baseline = Baseline(), .launch_budget = 2};
  reference.baseline->runs.emplace_back().marks = marks_with(900, 1000);
  reference.earlier.emplace_back().marks = marks_with(880, 1000);
  EXPECT_THAT(judged_run(marks_with(910, 1000), {}, reference).reason,
              testing::StartsWith("910 of 1000 right (0.910), and the mean of its 2 launches, 0.895, is 0.5 "
                                  "points below the baseline's 0.900"));
}

}  // namespace
}  // namespace evalbisect
