#include "stats/noise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "stats/normal.h"

namespace evalbisect {
namespace {

// Tau is one of 49 values from 0.005 to 0.08. It is never less, since runs that repeat exactly say nothing of
// what the next commit's will do.
using ByTau = std::array<double, 49>;
double tau_at(double index) { return 0.005 * std::exp2(index / 12); }

// Log-normal. Eight healthy scores of one production stack, 0.889 to 0.915, imply about 0.007.
ByTau prior_of_tau() {
  constexpr double kMedian = 0.007;
  constexpr double kSpread = 0.35;
  ByTau prior{};
  double below = 0;
  for (std::size_t index = 0; index < prior.size(); ++index) {
    const double up_to = normal_cdf(std::log(tau_at(static_cast<double>(index) + 0.5) / kMedian) / kSpread);
    prior[index] = up_to - std::exchange(below, up_to);
  }
  return prior;
}

// Scaled so that its mean under the prior is 1.
ByTau likelihood_of_tau(const Scatter& scatter, const ByTau& prior) {
  ByTau fit{};
  for (std::size_t index = 0; index < fit.size(); ++index) {
    const double tau = tau_at(static_cast<double>(index));
    const double variance = tau * tau + scatter.sampling;
    fit[index] = -(scatter.degrees * std::log(variance) + scatter.squares / variance) / 2;
  }
  const double best = std::ranges::max(fit);
  for (double& value : fit) value = std::exp(value - best);
  const double mean = std::inner_product(fit.begin(), fit.end(), prior.begin(), 0.0);
  for (double& value : fit) value /= mean;
  return fit;
}

// The cells of a store share one tau, but for some odd ones that each have their own.
struct KindOfFleet {
  double odd_share, chance;
};
constexpr std::array kKindsOfFleet{KindOfFleet{0.01, 0.9}, KindOfFleet{0.5, 0.1}};

// What the others make of one more cell's tau, up to a factor.
ByTau expected_from(std::span<const Scatter> others, const ByTau& prior) {
  std::array<ByTau, kKindsOfFleet.size()> fits{};
  for (const Scatter& other : others) {
    if (other.degrees == 0) continue;
    const ByTau fit = likelihood_of_tau(other, prior);
    for (std::size_t kind = 0; kind < fits.size(); ++kind) {
      for (std::size_t index = 0; index < fit.size(); ++index)
        fits[kind][index] += std::log(std::lerp(fit[index], 1.0, kKindsOfFleet[kind].odd_share));
    }
  }
  const double best = std::max(std::ranges::max(fits[0]), std::ranges::max(fits[1]));
  ByTau expected{};
  double odd = 0;
  for (std::size_t kind = 0; kind < fits.size(); ++kind) {
    for (std::size_t index = 0; index < prior.size(); ++index) {
      const double shared = kKindsOfFleet[kind].chance * prior[index] * std::exp(fits[kind][index] - best);
      expected[index] += (1 - kKindsOfFleet[kind].odd_share) * shared;
      odd += kKindsOfFleet[kind].odd_share * shared;
    }
  }
  for (std::size_t index = 0; index < prior.size(); ++index) expected[index] += odd * prior[index];
  return expected;
}

}  // namespace

Scatter scatter_of(std::span<const double> scores, double sampling) {
  constexpr std::size_t kNeighbours = 5;
  Scatter scatter{.sampling = sampling};
  for (std::size_t first = 0; first < scores.size(); first += kNeighbours) {
    const auto block = scores.subspan(first, std::min(kNeighbours, scores.size() - first));
    const auto size = static_cast<double>(block.size());
    const double mean = std::accumulate(block.begin(), block.end(), 0.0) / size;
    for (const double score : block) scatter.squares += (score - mean) * (score - mean);
    scatter.degrees += size - 1;
  }
  return scatter;
}

LaunchNoise learn_noise(const Scatter& own, std::span<const Scatter> others) {
  constexpr double kNegligible = 1e-7;
  static const ByTau prior = prior_of_tau();
  const ByTau expected = expected_from(others, prior);
  const ByTau fit = likelihood_of_tau(own, prior);
  const double total = std::inner_product(fit.begin(), fit.end(), expected.begin(), 0.0);
  LaunchNoise noise;
  for (std::size_t index = 0; index < fit.size(); ++index) {
    const double chance = expected[index] * fit[index] / total;
    if (chance > kNegligible) noise.emplace_back(tau_at(static_cast<double>(index)), chance);
  }
  return noise;
}

double typical_noise(const LaunchNoise& noise) {
  double variance = 0;
  for (const auto& [tau, chance] : noise) variance += chance * tau * tau;
  return std::sqrt(variance);
}

LaunchNoise shift_between(LaunchNoise noise, int before, int after) {
  for (auto& entry : noise) entry.first *= std::sqrt(1.0 / before + 1.0 / after);
  return noise;
}

LaunchNoise with_harmless_change(LaunchNoise shift) {
  // Redrawing the 3% of GSM8K that are unstable moves the score by about this much.
  constexpr double kHarmlessChange = 0.0045;
  for (auto& entry : shift) entry.first = std::max(entry.first, kHarmlessChange);
  return shift;
}

double rare_shift(const LaunchNoise& shift, double sampling, double chance) {
  double low = 0;
  double high = 1;
  while (high - low > 1e-11) {
    const double middle = (low + high) / 2;
    double tail = 0;
    for (const auto& [deviation, weight] : shift)
      tail += weight * normal_cdf(-middle / std::sqrt(deviation * deviation + sampling + 1e-30));
    (tail > chance ? low : high) = middle;
  }
  return low;
}

}  // namespace evalbisect
