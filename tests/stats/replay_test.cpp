// Real answers through the real gate, with the baselines and the order of sending drawn from a seed.

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "stats/send_order.h"
#include "support/simulated_engine.h"

namespace evalbisect {
namespace {

std::vector<BaselineRun> recorded(const std::string& change) {
  constexpr size_t kQuestions = 1319;
  const auto bit = [](const std::string& hex, size_t row) {
    return (std::stoi(hex.substr(row / 4, 1), nullptr, 16) >> (3 - row % 4) & 1) != 0;
  };
  std::vector<BaselineRun> runs;
  std::ifstream file("tests/stats/h100_answers.txt");
  for (std::string line; std::getline(file, line);) {
    std::string name, right, answered;
    std::istringstream(line) >> name >> right >> answered;
    if (name != change) continue;
    std::string& marks = runs.emplace_back().marks;
    for (size_t row = 0; row < kQuestions; ++row)
      marks += !answered.empty() && !bit(answered, row) ? '-' : bit(right, row) ? '1' : '0';
  }
  return runs;
}

// As a store with only these runs would learn it.
LaunchNoise noise_in(const std::vector<BaselineRun>& runs) {
  std::vector<int> rows(runs[0].marks.size());
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<Marks> marks;
  std::ranges::transform(runs, std::back_inserter(marks),
                         [&](const BaselineRun& run) { return marks_of(run, rows); });
  const BaselineSummary summary = summarise_runs(marks);
  return learn_noise(scatter_of(summary.scores, sampling_variance(disagreement(summary), rows.size())));
}

class RealAnswers : public testing::Test {
 protected:
  static constexpr int kTrials = 20;
  static constexpr int kWave = 64;

  template <class T>
  std::vector<T> shuffled(const std::vector<T>& items) {
    std::vector<T> mixed;
    for (const size_t index : random_.order(items.size())) mixed.push_back(items[index]);
    return mixed;
  }

  // The 17th reply comes last, as it nearly did.
  evalbisect::Run launch(const BaselineRun& marks, const Reference& reference) {
    std::vector<int> rows;
    for (int row = 0; row < std::ssize(marks.marks); ++row) {
      if (marks.marks[row] != '-') rows.push_back(row);
    }
    const std::vector<int> order = shuffled(rows);
    const Gate rules;
    const StopRule none;
    Judge judge(rules, reference, rows);
    SendOrder arrivals(judge, none, order, kWave);
    evalbisect::Run run{.tally = {.planned = static_cast<int>(rows.size())}};
    std::vector<Answer> answers;
    for (int count = 1; count <= run.tally.planned && !run.stopped_early; ++count) {
      const int position = count == run.tally.planned ? 16 : count <= 16 ? count - 1 : count;
      const Answer& answer = answers.emplace_back(
          Answer{.row = order[position], .correct = marks.marks[order[position]] == '1'});
      run.tally.answered = count;
      run.stopped_early = arrivals.add(position, answer.correct);
    }
    judge.conclude(run, answers);
    return run;
  }

  // Each trial has five healthy runs as its baseline, and up to three of the change's as launches.
  std::vector<evalbisect::Run> verdicts(const std::string& change, double share_of_alpha = 1) {
    const std::vector<BaselineRun> changed = recorded(change);
    const std::vector<BaselineRun> sound = recorded(change.starts_with("vllm-") ? "vllm-healthy" : "healthy");
    std::vector<evalbisect::Run> runs(kTrials);
    for (evalbisect::Run& run : runs) {
      const std::vector<BaselineRun> healthy = shuffled(sound);
      const auto launches =
          change == "healthy" ? std::vector(healthy.begin() + 5, healthy.end()) : shuffled(changed);
      Reference reference{.baseline = Baseline{.runs = {healthy.begin(), healthy.begin() + 5}},
                          .share_of_alpha = share_of_alpha,
                          .launch_budget = std::min(3, static_cast<int>(launches.size()))};
      reference.baseline->noise = noise_in(reference.baseline->runs);
      do {
        const BaselineRun& next = launches.at(reference.earlier.size());
        run = launch(next, reference);
        reference.earlier.push_back(next);
      } while (run.gate.launch_again);
    }
    return runs;
  }

  auto count(const std::string& change, Outcome outcome, double share_of_alpha = 1) {
    return std::ranges::count(verdicts(change, share_of_alpha), outcome, &evalbisect::Run::outcome);
  }

 private:
  simulated::Random random_{1};
};

TEST_F(RealAnswers, HealthyLaunchesAndHarmlessChangesPass) {
  EXPECT_EQ(count("healthy", Outcome::kPass), kTrials);
  EXPECT_EQ(count("harmless", Outcome::kPass), kTrials);
  EXPECT_EQ(count("vllm-harmless", Outcome::kPass), kTrials);
}

TEST_F(RealAnswers, TwoPointsAreCaughtByLaunchingAgain) {
  EXPECT_GE(count("rope-base-50000", Outcome::kAccuracyRegression), kTrials * 9 / 10);
}

TEST_F(RealAnswers, FivePointsAndMoreAreCaughtInOneLaunchEvenAmongFortyCells) {
  for (const char* fault : {"q4-cache", "rope-base-10000", "one-layer", "norm-epsilon",
                            "vllm-rope-linear-1.25", "vllm-rope-base-10000", "vllm-epsilon-0.01"})
    EXPECT_EQ(count(fault, Outcome::kAccuracyRegression, 1.0 / 40), kTrials) << fault;
}

TEST_F(RealAnswers, ASlowReplyDoesNotKeepACollapseRunning) {
  for (const evalbisect::Run& run : verdicts("stale-tail")) {
    EXPECT_EQ(run.outcome, Outcome::kAccuracyRegression);
    EXPECT_LE(run.tally.answered, 2 * kWave);
  }
}

}  // namespace
}  // namespace evalbisect
