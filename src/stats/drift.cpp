#include "stats/drift.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace evalbisect {
namespace {

// With llama.cpp on an H100, harmless changes moved a fingerprint at most as far as batching does, and faults
// that cost 2 points at least 2.5 times as far.
constexpr double kLimitOverNoise = 2;

// An engine that repeats exactly shows no noise, yet any other kernel will round differently. So the limit is
// at least the rounding error of these log-probabilities in BF16.
constexpr double kRelativeRounding = 1.0 / 256;

// BF16 logits between 16 and 32 are multiples of the first; those between 2 and 4, of the last.
constexpr std::array kLogitSteps{1.0 / 8, 1.0 / 16, 1.0 / 32, 1.0 / 64};

class Mean {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  bool empty() const { return count_ == 0; }
  double value() const { return empty() ? 0 : sum_ / count_; }

 private:
  double sum_ = 0;
  int count_ = 0;
};

// The mean difference in log-probability. A token that one list lacks is at most as likely as that list's
// last.
double step_distance(const TokenOdds& a, const TokenOdds& b) {
  Mean mean;
  for (const auto& [one, other] : {std::pair(&a, &b), std::pair(&b, &a)}) {
    double lowest = 0;
    for (const auto& entry : other->top) lowest = std::min(lowest, entry.second);
    for (const auto& [token, logprob] : one->top) {
      const auto found = other->top.find(token);
      mean.add(found != other->top.end() ? std::abs(logprob - found->second)
                                         : std::max(0.0, logprob - lowest));
    }
  }
  return mean.value();
}

// Means over prompts.
struct Distances {
  Mean all, short_prompts, long_prompts, first_token, later_tokens;

  // A fault of long prompts alone would be diluted by the short ones. There are few, so they count for half.
  double overall() const { return std::max(all.value(), long_prompts.value() / 2); }
};

Distances compare_passes(const FingerprintPass& a, const FingerprintPass& b) {
  Distances distances;
  for (size_t prompt = 0; prompt < std::min(a.size(), b.size()); ++prompt) {
    Mean steps;
    for (size_t step = 0; step < std::min(a[prompt].size(), b[prompt].size()); ++step) {
      const double distance = step_distance(a[prompt][step], b[prompt][step]);
      steps.add(distance);
      (step == 0 ? distances.first_token : distances.later_tokens).add(distance);
      if (a[prompt][step].token != b[prompt][step].token)
        break;  // From here on they continue different texts.
    }
    if (steps.empty()) continue;
    distances.all.add(steps.value());
    (prompt < kShortPrompts ? distances.short_prompts : distances.long_prompts).add(steps.value());
  }
  return distances;
}

// The step to which the engine rounded these logits, or 0. It shows in the gaps between log-probabilities.
double logit_step(const TokenOdds& odds) {
  constexpr size_t kFewestTokens = 4;
  constexpr double kTolerance = 1e-4;
  if (odds.top.size() < kFewestTokens) return 0;
  const auto step = std::ranges::find_if(kLogitSteps, [&](double size) {
    return std::ranges::all_of(odds.top, [&](const auto& entry) {
      return std::abs(std::remainder(entry.second - odds.top.begin()->second, size)) < kTolerance;
    });
  });
  return step == kLogitSteps.end() ? 0 : *step;
}

// Where the logits are rounded, the least change of arithmetic moves them by a whole step.
double rounding_of(const FingerprintPass& pass) {
  Mean magnitude;
  Mean rounding;
  for (const std::vector<TokenOdds>& steps : pass) {
    for (const TokenOdds& step : steps) {
      rounding.add(logit_step(step));
      for (const auto& entry : step.top) magnitude.add(-entry.second);
    }
  }
  return std::max(kRelativeRounding * magnitude.value(), rounding.value());
}

// How far healthy fingerprints move.
class HealthyNoise {
 public:
  explicit HealthyNoise(const std::vector<const Fingerprint*>& healthy)
      : rounding_(rounding_of(healthy[0]->alone)) {
    for (size_t i = 0; i < healthy.size(); ++i) {
      const Distances repeat = compare_passes(healthy[i]->alone, healthy[i]->together);
      if (!repeat.all.empty()) within_.push_back(repeat);
      for (size_t j = 0; j < i; ++j) between_.push_back(compare_passes(healthy[i]->alone, healthy[j]->alone));
    }
  }

  double limit() const {
    const auto overall = &Distances::overall;
    return std::max(kLimitOverNoise * std::max(mean_of(within_, overall), mean_of(between_, overall)),
                    rounding_);
  }

  // Whether a part is as close as another launch of the same build would be. Being under the limit is not
  // enough, since that allows for a change of kernel.
  bool agrees(const Distances& distances, Mean Distances::* part) const {
    constexpr double kSlack = 1.5;
    const double usual = mean_of(between_.empty() ? within_ : between_,
                                 [&](const Distances& one) { return (one.*part).value(); });
    return (distances.*part).value() <= std::max(kSlack * usual, rounding_ / 2);
  }

 private:
  template <class Measure>
  static double mean_of(const std::vector<Distances>& all, const Measure& measure) {
    Mean mean;
    for (const Distances& one : all) mean.add(std::invoke(measure, one));
    return mean.value();
  }

  std::vector<Distances> within_, between_;  // Under the other batching, and from each other.
  double rounding_;
};

std::string describe_onset(const Distances& distances, const HealthyNoise& noise) {
  const bool mostly_long = distances.short_prompts.value() * 3 < distances.long_prompts.value();
  if (mostly_long && noise.agrees(distances, &Distances::short_prompts)) return "only long prompts differ";
  if (distances.first_token.value() * 3 < distances.later_tokens.value() &&
      noise.agrees(distances, &Distances::first_token))
    return "the first token, which prefill makes, agrees and later ones differ";
  return mostly_long ? "short prompts differ, and long ones far more" : "it differs from the first token on";
}

}  // namespace

std::optional<Drift> measure_drift(const Fingerprint& candidate, std::span<const Fingerprint> healthy) {
  std::vector<const Fingerprint*> comparable;
  std::vector<Distances> distances;
  for (const Fingerprint& other : healthy) {
    if (other.version != candidate.version || other.api != candidate.api) continue;
    const Distances apart = compare_passes(candidate.alone, other.alone);
    if (apart.all.empty()) continue;
    comparable.push_back(&other);
    distances.push_back(apart);
  }
  if (comparable.empty()) return std::nullopt;
  std::ranges::sort(distances, {}, &Distances::overall);
  const Distances& median = distances[(distances.size() - 1) / 2];
  const HealthyNoise noise(comparable);
  Drift drift{median.overall(), noise.limit()};
  drift.drifted = drift.distance > drift.limit;
  if (drift.drifted) drift.onset = describe_onset(median, noise);
  return drift;
}

}  // namespace evalbisect
