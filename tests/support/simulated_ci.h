#pragma once

#include <fmt/format.h>

#include <random>
#include <string>

#include "history/verdict/judge.h"

namespace evalbisect {

// One test's results, built up job by job and judged with no store or repository. Base n is the commit "cn".
class SimulatedCi {
 public:
  struct Job {
    int base = 0;
    bool passed = true;
    std::string runner, image, pull_request, head;
    double accuracy = -1;
  };

  void add(const Job& job) {
    while (static_cast<int>(commits_.size()) <= job.base)
      commits_.push_back(fmt::format("c{}", commits_.size()));
    series_.results.push_back({.position = job.base,
                               .passed = job.passed,
                               .accuracy = static_cast<float>(job.accuracy),
                               .head = texts_.intern(job.head),
                               .pull_request = texts_.intern(job.pull_request),
                               .runner = texts_.intern(job.runner),
                               .image = texts_.intern(job.image)});
  }

  TestHistory judge() {
    std::ranges::stable_sort(series_.results, {}, &TestRecord::position);
    return judge_series(series_, texts_, commits_).history;
  }

 private:
  TextTable texts_;
  TestSeries series_;
  Strings commits_;
};

// Draws that are the same with every standard library, which the standard's distributions are not.
class HistoryDice {
 public:
  explicit HistoryDice(uint64_t seed) : engine_(seed) {}

  double uniform() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }
  int below(int count) { return static_cast<int>(uniform() * count); }
  double normal() { return sum_of_uniforms(12) - 6; }

 private:
  double sum_of_uniforms(int count) {
    double sum = 0;
    while (count-- > 0) sum += uniform();
    return sum;
  }

  std::mt19937_64 engine_;
};

// A history of `results` jobs, one to three on a base, from six runners and many pull requests. The test
// fails at one rate in the older half and at another in the newer; `first_late_base` is where that half
// starts.
struct TwoRateHistory {
  TwoRateHistory(HistoryDice& dice, int results, double early_rate, double late_rate,
                 double late_score = 0.9) {
    const int per_base = 1 + dice.below(3);
    first_late_base = results / per_base / 2;
    for (int i = 0; i < results; ++i) {
      const bool late = i / per_base >= first_late_base;
      const bool passed = dice.uniform() >= (late ? late_rate : early_rate);
      history.add({.base = i / per_base,
                   .passed = passed,
                   .runner = fmt::format("r{}", dice.below(6)),
                   .pull_request = std::to_string(i + dice.below(8)),
                   .head = std::to_string(i),
                   .accuracy = passed ? (late ? late_score : 0.9) + 0.01 * dice.normal() : 0.01});
    }
  }

  SimulatedCi history;
  int first_late_base;
};

}  // namespace evalbisect
