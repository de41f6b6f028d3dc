#include "stats/baseline.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace evalbisect {

BaselineSummary summarise_runs(std::span<const Marks> runs, std::optional<double> tau) {
  BaselineSummary summary{.tau = tau};
  std::size_t questions = 0;
  for (const Marks& run : runs) questions = std::max(questions, run.size());
  summary.passes.resize(questions);
  summary.answered.resize(questions);
  for (const Marks& run : runs) {
    int right = 0;
    int answered = 0;
    for (std::size_t question = 0; question < run.size(); ++question) {
      if (!run[question].has_value()) continue;
      const int mark = *run[question] ? 1 : 0;
      summary.passes[question] += mark;
      ++summary.answered[question];
      right += mark;
      ++answered;
    }
    if (answered > 0) summary.scores.push_back(static_cast<double>(right) / answered);
  }
  if (std::ranges::all_of(summary.answered, [&](int count) { return count == summary.runs(); })) {
    summary.answered.clear();
  }
  return summary;
}

double baseline_accuracy(const BaselineSummary& baseline) {
  double sum = 0;
  int known = 0;
  for (std::size_t question = 0; question < baseline.questions(); ++question) {
    const int runs = baseline.runs_answering(question);
    if (runs == 0) continue;
    sum += static_cast<double>(baseline.passes[question]) / runs;
    ++known;
  }
  return known == 0 ? 0 : sum / known;
}

double disagreement(const BaselineSummary& baseline) {
  double sum = 0;
  int repeated = 0;
  for (std::size_t question = 0; question < baseline.questions(); ++question) {
    const int runs = baseline.runs_answering(question);
    if (runs < 2) continue;
    const int passes = baseline.passes[question];
    sum += 2.0 * passes * (runs - passes) / (runs * (runs - 1));
    ++repeated;
  }
  return repeated == 0 ? kUsualDisagreement : sum / repeated;
}

double disagreement_with(BaselineSummary baseline, const Marks& run) {
  baseline.answered.resize(baseline.questions(), baseline.runs());
  for (std::size_t question = 0; question < std::min(run.size(), baseline.questions()); ++question) {
    baseline.answered[question] += run[question].has_value() ? 1 : 0;
    baseline.passes[question] += run[question].value_or(false) ? 1 : 0;
  }
  return disagreement(baseline);
}

double sampling_variance(double disagreement, std::size_t questions) {
  return disagreement / (2.0 * static_cast<double>(std::max<std::size_t>(1, questions)));
}

LaunchNoise noise_of(const BaselineSummary& baseline) {
  return baseline.tau || baseline.noise.empty() ? LaunchNoise{{launch_noise(baseline), 1}} : baseline.noise;
}

LaunchNoise shift_from(const BaselineSummary& baseline, int launches) {
  const LaunchNoise shift =
      shift_between(noise_of(baseline), std::max(1, baseline.runs() + baseline.later_runs), launches);
  return baseline.tau ? shift : with_harmless_change(shift);
}

double launch_noise(const BaselineSummary& baseline) {
  constexpr double kPriorRuns = 4;  // The default counts for this many degrees of freedom.
  if (baseline.tau) return *baseline.tau;
  const int runs = baseline.runs();
  if (runs < 2 || baseline.questions() == 0) return kDefaultTau;
  const double mean = std::accumulate(baseline.scores.begin(), baseline.scores.end(), 0.0) / runs;
  double squares = 0;
  for (const double score : baseline.scores) squares += (score - mean) * (score - mean);
  const double sampling = sampling_variance(disagreement(baseline), baseline.questions());
  const double excess = std::max(0.0, squares / (runs - 1) - sampling);
  return std::sqrt((kPriorRuns * kDefaultTau * kDefaultTau + (runs - 1) * excess) / (kPriorRuns + runs - 1));
}

double score_difference_noise(int questions) {
  return std::sqrt(2 * kDefaultTau * kDefaultTau + kUsualDisagreement / std::max(1, questions));
}

}  // namespace evalbisect
