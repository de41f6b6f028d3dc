#include "history/verdict/accuracy_steps.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace evalbisect {
namespace {

// Otsu's method: how many of the sorted scores to call low, so that both groups are tightest. 0 if the groups
// would hardly differ.
size_t low_score_count(std::span<const float> scores) {
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  size_t best = 0;
  double best_spread = 0;
  double best_gap = 0;
  double sum = 0;
  for (size_t count = 1; count < scores.size(); ++count) {
    sum += scores[count - 1];
    const auto low = static_cast<double>(count);
    const auto high = static_cast<double>(scores.size() - count);
    const double gap = (total - sum) / high - sum / low;
    if (scores[count] == scores[count - 1] || low * high * gap * gap <= best_spread) continue;
    best = count;
    best_spread = low * high * gap * gap;
    best_gap = gap;
  }
  return best_gap >= kSmallestAccuracyStep - 1e-6 ? best : 0;
}

// The first division may only split off a few collapses, so each of its groups is divided once more.
std::vector<float> score_thresholds(const MarkedResults& marks) {
  std::vector<float> scores;
  for (const Mark& mark : marks) scores.push_back(mark.result->accuracy);
  std::ranges::sort(scores);
  const size_t low = low_score_count(scores);
  if (low == 0) return {};
  std::vector<float> thresholds{scores[low]};
  for (const std::span<const float> group : {std::span(scores).subspan(low), std::span(scores).first(low)}) {
    if (const size_t count = low_score_count(group)) thresholds.push_back(group[count]);
  }
  return thresholds;
}

double median_of(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

struct ScoreLevels {
  double high = 0, low = 0;   // Medians.
  double standard_error = 0;  // Of their difference.
};

ScoreLevels score_levels(const SeriesFinding& finding) {
  std::vector<double> deviations;
  const auto level = [&](const MarkedResults& side) {
    std::vector<double> scores;
    for (const Mark& mark : side) scores.push_back(mark.result->accuracy);
    const double median = median_of(scores);
    for (const double score : scores) deviations.push_back(std::abs(score - median));
    return median;
  };
  ScoreLevels levels{level(finding.good), level(finding.bad)};
  // A normal's standard deviation from its median deviation, but no less than a rerun's usual noise.
  const double noise = std::max(1.4826 * median_of(deviations), 0.005);
  levels.standard_error = noise * std::sqrt(1.0 / static_cast<double>(finding.good.size()) +
                                            1.0 / static_cast<double>(finding.bad.size()));
  return levels;
}

bool settings_may_differ(const SeriesFinding& finding) {
  const auto tells = [](const MarkedResults& side) {
    return std::ranges::any_of(side, [](const Mark& mark) { return mark.result->settings != 0; });
  };
  return tells(finding.good) != tells(finding.bad);
}

}  // namespace

std::optional<SeriesFinding> examine_accuracy(const MarkedResults& marks, const TextTable& texts) {
  MarkedResults scored;
  std::ranges::copy_if(marks, std::back_inserter(scored),
                       [](const Mark& mark) { return mark.good && mark.result->accuracy >= 0; });
  std::optional<SeriesFinding> best;
  for (const float threshold : score_thresholds(scored)) {
    for (Mark& mark : scored) mark.good = mark.result->accuracy >= threshold;
    SeriesFinding finding = examine_marks(scored, texts, "scored low");
    if (finding.good.empty() || finding.bad.empty()) continue;
    const ScoreLevels levels = score_levels(finding);
    // Where the order alone is not clear evidence, the size of the step must be.
    const double errors = finding.chance <= kStepChance / 10 ? 3 : 10;
    if (levels.high - levels.low < std::max(kSmallestAccuracyStep - 1e-6, errors * levels.standard_error))
      continue;
    const bool rose = !finding.steps.empty() && !finding.steps.back().breaks;
    finding.reason =
        fmt::format("accuracy {} from {:.3f} to {:.3f} in jobs that pass: {}", rose ? "rose" : "fell",
                    rose ? levels.low : levels.high, rose ? levels.high : levels.low, finding.reason);
    if (finding.verdict == HistoryVerdict::kRegressed && settings_may_differ(finding)) {
      finding.verdict = HistoryVerdict::kUnclear;
      finding.reason += "; only one side tells its settings, so they may differ";
    }
    const auto urgency = [](const SeriesFinding& one) {
      return std::pair(one.verdict == HistoryVerdict::kRegressed, -*one.chance);
    };
    if (!best || urgency(finding) > urgency(*best)) best = std::move(finding);
  }
  return best;
}

}  // namespace evalbisect
