#include "stats/drop_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "stats/normal.h"

namespace evalbisect {
namespace {

constexpr double kCollapse = 0.99;
constexpr std::array kLosses{0.02, 0.03, 0.045, 0.07, 0.11, 0.17, 0.25, 0.37, 0.52, 0.7, 0.87, kCollapse};
constexpr std::array<std::pair<double, double>, 3> kNoiseScales{{{0.7, 0.4}, {1, 0.48}, {1.6, 0.12}}};
constexpr double kVisibleDeviations = 1.7;  // Keeps a 2% loss in view on all of GSM8K at the default noise.

// Student's density with 2^(squarings + 1) - 1 degrees of freedom, to within 4% of its constant.
double heavy_tailed_density(double residual, double variance, int squarings) {
  const double freedom = (2 << squarings) - 1;
  double power = 1 + residual * residual / (variance * freedom);
  for (int step = 0; step < squarings; ++step) power *= power;
  return 1 / (power * std::sqrt(2 * std::numbers::pi * variance));
}

}  // namespace

DropModel::DropModel(const ScoreNoise& noise) : noise_(noise) {
  if (noise.questions <= 0) return;
  for (const double loss : kLosses) {
    if (noise.accuracy * loss >= kVisibleDeviations * deviation()) losses_.push_back(loss);
  }
  for (const auto& [scale, weight] : kNoiseScales) {
    for (int step = -5; step <= 5; ++step) {
      const double z = 0.65 * step;
      levels_.push_back({.error = z * scale * deviation() / std::sqrt(noise.runs), .scale = scale});
      prior_.insert(prior_.end(), losses_.size(), weight * std::exp(-z * z / 2));
    }
  }
}

std::vector<double> DropModel::flakiness() const {
  std::vector<double> factors(prior_.size());
  for (std::size_t effect = 0; effect < factors.size(); ++effect) {
    factors[effect] = losses_[effect % losses_.size()] < 0.05 ? 0.3 : 1;
  }
  return factors;
}

double DropModel::deviation() const {
  return std::sqrt(noise_.tau * noise_.tau + noise_.disagreement / (2 * noise_.questions));
}

DropModel::Spread DropModel::spread(const ScoreTally& tally, const Level& level, double loss,
                                    double blur) const {
  const double count = tally.questions;
  // On part of the questions the baseline has a further error, which `level` does not hold.
  const double partial = std::max(0.0, 1 / count - 1 / noise_.questions) / noise_.runs;
  const double healthy = noise_.tau * noise_.tau + noise_.disagreement / 2 * (1 / count + partial);
  const double between_losses =
      noise_.accuracy * std::min(blur * loss, 0.045);  // A third of the grid's step.
  const double kept = 1 - loss;
  return {.mean = std::clamp(tally.expected / count - level.error, 0.0, 1.0) * kept,
          .variance = healthy * level.scale * level.scale * kept * kept +
                      noise_.accuracy * loss * kept / count + between_losses * between_losses +
                      1 / (12 * count * count)};
}

LaunchLikelihood DropModel::likelihood(const ScoreTally& tally, double fluke) const {
  // A count of few flipped answers is far from normal.
  const double flips = tally.questions * noise_.disagreement;
  const int squarings = flips < 8 ? 2 : (flips < 32 ? 3 : 4);
  // A score far above the baseline's is clean, not a fluke.
  const Spread healthy = spread(tally, {}, 0);
  const double score =
      std::min(tally.right / tally.questions, healthy.mean + 4 * std::sqrt(healthy.variance));
  const auto density = [&](const Level& level, double loss) {
    const Spread expected = spread(tally, level, loss);
    return heavy_tailed_density(score - expected.mean, expected.variance, squarings);
  };
  // Half of all flukes are collapses, and the others score anything.
  const double by_fluke = fluke * (density({}, kCollapse) + 1) / 2;

  LaunchLikelihood result;
  result.clean.reserve(prior_.size());
  result.faulty.reserve(prior_.size());
  for (const Level& level : levels_) {
    result.clean.insert(result.clean.end(), losses_.size(), (1 - fluke) * density(level, 0) + by_fluke);
    for (const double loss : losses_) result.faulty.push_back((1 - fluke) * density(level, loss) + by_fluke);
  }
  return result;
}

double DropModel::density(const ScoreTally& tally, double loss, double error, double scale) const {
  const Spread expected = spread(tally, {.error = error * deviation(), .scale = scale}, loss, 0);
  return heavy_tailed_density(tally.right / tally.questions - expected.mean, expected.variance, 3);
}

double DropModel::deviation_of(const ScoreTally& tally, double loss) const {
  return std::sqrt(spread(tally, {}, loss, 0).variance);
}

LaunchForecast DropModel::forecast() const {
  constexpr std::array kEdges{-1.0, 0.0, 1.0, 2.0, 3.0, 4.5, 7.0};  // Drops, in deviations.
  const ScoreTally full{.questions = noise_.questions, .expected = noise_.accuracy * noise_.questions};
  const double unit = deviation();
  const auto bins = [&](const Level& level, double loss) {
    const Spread expected = spread(full, level, loss);
    const double width = std::sqrt(expected.variance);
    std::array<double, kEdges.size() + 1> chances{};
    double below = 0;
    for (std::size_t edge = 0; edge < kEdges.size(); ++edge) {
      const double z = (kEdges[edge] * unit - (noise_.accuracy - expected.mean)) / width;
      const double cumulative = z < -6 ? 0 : normal_cdf(z);
      chances[edge] = cumulative - below;
      below = cumulative;
    }
    chances.back() = 1 - below;
    return chances;
  };
  LaunchForecast result{.bins = kEdges.size() + 1};
  for (const Level& level : levels_) {
    const auto clean = bins(level, 0);
    for (const double loss : losses_) {
      const auto faulty = bins(level, loss);
      result.clean.insert(result.clean.end(), clean.begin(), clean.end());
      result.faulty.insert(result.faulty.end(), faulty.begin(), faulty.end());
    }
  }
  return result;
}

double DropModel::mean_drop(std::span<const double> effects) const {
  double drop = 0;
  for (std::size_t effect = 0; effect < prior_.size(); ++effect) {
    const double level = std::clamp(noise_.accuracy - levels_[effect / losses_.size()].error, 0.0, 1.0);
    drop += effects[effect] * level * losses_[effect % losses_.size()];
  }
  return drop;
}

}  // namespace evalbisect
