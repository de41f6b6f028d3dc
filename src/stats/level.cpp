#include "stats/level.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace evalbisect {
namespace {

// In standard errors. A store of 40 cells is searched at every position each night, so 3 would be routine.
constexpr double kSureRise = 4.5;
constexpr double kSureFall = 4;

double error_of_step(std::size_t before, std::size_t after, double deviation) {
  return deviation * std::sqrt(1 / static_cast<double>(before) + 1 / static_cast<double>(after));
}

struct LevelStep {
  std::size_t before = 0, after = 0;
  double size = 0, errors = 0;
};

// The clearest step up (`sign` 1) or down (-1), between at most so many scores on either side.
LevelStep clearest_step(std::span<const double> scores, double deviation, double sign,
                        std::size_t most_before, std::size_t most_after) {
  std::vector<double> sums(scores.size() + 1);
  std::partial_sum(scores.begin(), scores.end(), sums.begin() + 1);
  LevelStep clearest;
  for (std::size_t before = 1; before < scores.size() && before <= most_before; ++before) {
    const std::size_t after = std::min(most_after, scores.size() - before);
    const double size = sign * ((sums[before + after] - sums[before]) / static_cast<double>(after) -
                                sums[before] / static_cast<double>(before));
    const double errors = size / error_of_step(before, after, deviation);
    if (errors > clearest.errors) clearest = {before, after, size, errors};
  }
  return clearest;
}

}  // namespace

bool is_step_up(double gain, std::size_t before, std::size_t after, double deviation, double least_gain) {
  return gain > least_gain && gain > kSureRise * error_of_step(before, after, deviation);
}

bool is_lone_peak(std::span<const double> scores, std::size_t index, double least_gain) {
  const auto stands_above = [&](std::size_t other) { return scores[index] - scores[other] > least_gain; };
  return index > 0 && stands_above(index - 1) && (index + 1 == scores.size() || stands_above(index + 1));
}

std::size_t start_of_level(std::span<const double> scores, double deviation, double least_gain) {
  for (std::size_t start = 0;;) {
    const LevelStep step = clearest_step(scores.subspan(start), deviation, 1, scores.size(), kLevelRuns);
    if (step.after < 2 || !is_step_up(step.size, step.before, step.after, deviation, least_gain))
      return start;
    start += step.before;
  }
}

std::size_t length_of_level(std::span<const double> scores, double deviation) {
  for (;;) {
    const LevelStep step = clearest_step(scores, deviation, -1, kLevelRuns, scores.size());
    if (step.errors <= kSureFall) return scores.size();
    scores = scores.first(step.before);
  }
}

}  // namespace evalbisect
