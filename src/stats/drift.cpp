#include "stats/drift.h"

#include <algorithm>
#include <cmath>

namespace evalbisect {
namespace {

// Harmless changes of kernel or batch size were seen to move a fingerprint up to twice as far as batching
// does.
constexpr double kLimitOverNoise = 3;

// An engine that repeats exactly shows no noise, yet any other kernel will round differently. So the limit is
// at least the rounding error of these log-probabilities in BF16.
constexpr double kRelativeRounding = 1.0 / 256;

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

double noise_limit(const std::vector<const Fingerprint*>& healthy) {
  Mean within;
  Mean between;
  Mean magnitude;
  for (size_t i = 0; i < healthy.size(); ++i) {
    const Distances repeat = compare_passes(healthy[i]->alone, healthy[i]->together);
    if (!repeat.all.empty()) within.add(repeat.overall());
    for (size_t j = 0; j < i; ++j)
      between.add(compare_passes(healthy[i]->alone, healthy[j]->alone).overall());
  }
  for (const std::vector<TokenOdds>& steps : healthy[0]->alone) {
    for (const TokenOdds& step : steps) {
      for (const auto& entry : step.top) magnitude.add(-entry.second);
    }
  }
  return std::max(kLimitOverNoise * std::max(within.value(), between.value()),
                  kRelativeRounding * magnitude.value());
}

std::string describe_onset(const Distances& distances, double limit) {
  const auto quiet = [&](const Mean& part, const Mean& loud) {
    return part.value() <= limit && part.value() * 3 < loud.value();
  };
  if (quiet(distances.short_prompts, distances.long_prompts)) return "only long prompts differ";
  if (quiet(distances.first_token, distances.later_tokens))
    return "the first token, which prefill makes, agrees and later ones differ";
  return "it differs from the first token on";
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
  Drift drift{median.overall(), noise_limit(comparable)};
  drift.drifted = drift.distance > drift.limit;
  if (drift.drifted) drift.onset = describe_onset(median, drift.limit);
  return drift;
}

}  // namespace evalbisect
