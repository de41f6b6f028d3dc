#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "stats/judge.h"

namespace evalbisect {
namespace {

// 30 problems and 16 samples of each, as AIME is run. A third of them are a matter of luck.
class SampledExam {
 public:
  static constexpr int kSamples = 16;
  static constexpr double kAccuracy = 0.75;

  SampledExam() { std::iota(rows_.begin(), rows_.end(), 0); }

  std::vector<Answer> draw(double kept = 1) {
    std::vector<Answer> answers;
    for (const int row : rows_) {
      const double chance = row / kSamples < 10 ? 0.45 : row / kSamples < 28 ? 1 : 0;
      answers.push_back({.row = row, .correct = std::bernoulli_distribution(chance * kept)(random_)});
    }
    std::ranges::shuffle(answers, random_);
    return answers;
  }

  Reference baseline() {
    Baseline made;
    std::string& marks = made.runs.emplace_back().marks = std::string(rows_.size(), '0');
    for (const Answer& answer : draw()) marks[answer.row] = answer.correct ? '1' : '0';
    return {.baseline = made};
  }

  Outcome judge(Gate gate, const Reference& reference, std::vector<Answer> answers) {
    gate.samples = kSamples;
    Judge judge(gate, reference, rows_);
    Run run;
    for (const Answer& answer : answers) {
      if (judge.decided()) break;
      judge.add(answer.row, answer.correct);
      ++run.tally.answered;
      run.tally.correct += answer.correct ? 1 : 0;
    }
    run.stopped_early = run.tally.answered < std::ssize(answers);
    run.tally.accuracy = 1.0 * run.tally.correct / run.tally.answered;
    answers.resize(run.tally.answered);
    judge.conclude(run, answers);
    return run.outcome;
  }

 private:
  std::vector<int> rows_ = std::vector<int>(size_t{30} * kSamples);
  std::mt19937 random_{1};  // NOLINT(cert-msc32-c, cert-msc51-cpp)
};

TEST(SampledProtocols, LuckIsNoRegressionAndADropIs) {
  constexpr int kTrials = 300;
  SampledExam exam;
  const Gate floor{.min_accuracy = SampledExam::kAccuracy};
  const Gate paired{.margin = 0.068};
  std::map<std::string, int> count;
  for (int trial = 0; trial < kTrials; ++trial) {
    const Reference baseline = exam.baseline();
    ++count["floor " + name_of(exam.judge(floor, {}, exam.draw()))];
    ++count["floor, worse " + name_of(exam.judge(floor, {}, exam.draw(0.85)))];
    ++count["paired " + name_of(exam.judge(paired, baseline, exam.draw()))];
    ++count["paired, worse " + name_of(exam.judge(paired, baseline, exam.draw(0.85)))];
  }
  SCOPED_TRACE(testing::PrintToString(count));
  EXPECT_LE(count["floor accuracy_regression"], kTrials / 50);
  EXPECT_LE(count["paired accuracy_regression"], kTrials / 50);
  EXPECT_GE(count["paired pass"], kTrials * 3 / 4);
  EXPECT_GE(count["floor, worse accuracy_regression"], kTrials * 9 / 10);
  EXPECT_GE(count["paired, worse accuracy_regression"], kTrials * 9 / 10);
  EXPECT_EQ(count["paired, worse pass"], 0);
}

}  // namespace
}  // namespace evalbisect
