#include "stats/paired.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "stats/normal.h"

namespace evalbisect {
namespace {

// The hypergeometric law: how many of a question's `failures` among `runs` fall on `drawn` of those runs.
std::vector<double> failures_drawn(int runs, int failures, int drawn) {
  std::vector<double> law(drawn + 1);
  law[0] = 1;
  for (int draw = 0; draw < drawn; ++draw) {
    for (int found = draw; found >= 0; --found) {
      const double moved = law[found] * (failures - found) / (runs - draw);
      law[found + 1] += moved;
      law[found] -= moved;
    }
  }
  return law;
}

std::vector<double> convolve(const std::vector<double>& first, const std::vector<double>& second) {
  std::vector<double> sum(first.size() + second.size() - 1);
  for (std::size_t j = 0; j < second.size(); ++j) {
    for (std::size_t i = 0; i < first.size(); ++i) sum[i + j] += first[i] * second[j];
  }
  return sum;
}

// The chance that a count drawn from `law`, plus normal noise, reaches `observed`.
double upper_tail(const std::vector<double>& law, double observed, double noise) {
  double tail = 0;
  for (int count = 0; count < std::ssize(law); ++count) {
    const double gap = count - observed + 0.5;
    tail += law[count] * (noise > 0 ? normal_cdf(gap / noise) : static_cast<double>(gap > 0));
  }
  return std::clamp(tail, 0.0, 1.0);
}

}  // namespace

PairedTest paired_test(const BaselineSummary& baseline, const BaselineSummary& candidate,
                       const LaunchNoise& shift) {
  PairedTest test;
  std::vector<double> law{1};
  int observed = 0;
  double variance = 0;
  for (std::size_t question = 0; question < std::min(baseline.questions(), candidate.questions());
       ++question) {
    const int before = baseline.runs_answering(question);
    const int after = candidate.runs_answering(question);
    if (before == 0 || after == 0) continue;
    ++test.compared;
    const double rate = static_cast<double>(baseline.passes[question]) / before;
    test.expected += rate;
    test.drop += rate - static_cast<double>(candidate.passes[question]) / after;

    const int runs = before + after;
    const int failures = runs - baseline.passes[question] - candidate.passes[question];
    if (failures == 0 || failures == runs) continue;
    observed += after - candidate.passes[question];
    law = convolve(law, failures_drawn(runs, failures, after));
    variance += static_cast<double>(failures) * (runs - failures) / (before * after * (runs - 1.0));
  }
  if (test.compared == 0) return test;

  const auto compared = static_cast<double>(test.compared);
  const double failures_per_drop = compared / (1.0 / baseline.runs() + 1.0 / candidate.runs());
  test.expected = test.expected / compared + baseline.correction;
  test.drop = test.drop / compared + baseline.correction;
  test.standard_error = std::hypot(std::sqrt(variance) / compared, typical_noise(shift));
  test.p = 0;
  for (const auto& [deviation, chance] : shift) {
    test.p += chance * upper_tail(law, observed + baseline.correction * failures_per_drop,
                                  deviation * failures_per_drop);
  }
  return test;
}

PairedTest paired_test(const BaselineSummary& baseline, const BaselineSummary& candidate, double tau) {
  return paired_test(baseline, candidate, shift_between({{tau, 1}}, baseline.runs(), candidate.runs()));
}

}  // namespace evalbisect
