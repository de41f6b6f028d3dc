#include "stats/posterior.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

namespace evalbisect {
namespace {

// Products over hundreds of launches need the wider exponent.
using Wide = long double;

// The likelihood of all CI results: an even mixture of "they show this fault" and "they fail at some rate
// that has nothing to do with it".
Wide history_likelihood(std::span<const PastResult> history, std::size_t first_bad, double rate) {
  constexpr double kMisleading = 0.05;
  Wide related = 1;
  Wide unrelated = 1;
  double failures = 0;
  double jobs = 0;
  for (const PastResult& job : history) {
    const double fails = kMisleading + (job.commit >= first_bad ? rate * (1 - 2 * kMisleading) : 0);
    const double fails_anyway = (failures + 1) / (jobs + 2);
    related *= job.failed ? fails : 1 - fails;
    unrelated *= job.failed ? fails_anyway : 1 - fails_anyway;
    failures += job.failed ? 1 : 0;
    ++jobs;
  }
  return (related + unrelated) / 2;
}

double chance_to_show(const Regime& regime, bool bad, std::optional<std::size_t> machine) {
  const double background = machine && regime.sick_machine == machine ? 0.9 : regime.background;
  return bad ? 1 - (1 - regime.rate) * (1 - background) : background;
}

double likelihood_of(const LaunchLikelihood& launch, std::size_t effect, double shows) {
  if (launch.selected && shows > 0 && launch.faulty[effect] > launch.clean[effect])
    return launch.faulty[effect];
  return shows * launch.faulty[effect] + (1 - shows) * launch.clean[effect];
}

// The effects that fit the launches at all, with each launch read as suits it best. The others stay at zero.
std::vector<std::size_t> live_effects(std::size_t count, std::span<const LaunchLikelihood> launches) {
  std::vector<Wide> best(count, 1);
  for (const LaunchLikelihood& launch : launches) {
    for (std::size_t effect = 0; effect < count; ++effect)
      best[effect] *= std::max(launch.clean[effect], launch.faulty[effect]);
  }
  // Such a reading flatters an effect by at most a factor of two or so for each launch.
  const Wide least = count == 0 ? 0 : std::ranges::max(best) * 1e-8L * std::pow(0.7L, launches.size());
  std::vector<std::size_t> live;
  for (std::size_t effect = 0; effect < count; ++effect) {
    if (best[effect] >= least) live.push_back(effect);
  }
  return live;
}

// By regime, then effect: prior times likelihood, supposing that every launch was of a good commit.
std::vector<Wide> all_good(const CulpritPrior& prior, std::span<const std::size_t> live,
                           std::span<const LaunchLikelihood> launches) {
  std::vector<Wide> cells(prior.regimes.size() * live.size());
  for (std::size_t slot = 0; slot < live.size(); ++slot) {
    const std::size_t effect = live[slot];
    const auto weight = [&](const Regime& regime) {
      return regime.prior * (regime.steady() || prior.flakiness.empty() ? 1 : prior.flakiness[effect]);
    };
    double weights = 0;
    for (const Regime& regime : prior.regimes) weights += weight(regime);
    for (std::size_t index = 0; const Regime& regime : prior.regimes) {
      Wide product = prior.effects[effect] * weight(regime) / weights;
      for (const LaunchLikelihood& launch : launches)
        product *= likelihood_of(launch, effect, chance_to_show(regime, false, launch.machine));
      cells[index++ * live.size() + slot] = product;
    }
  }
  return cells;
}

void count_as_bad(std::vector<Wide>& cells, const LaunchLikelihood& launch, std::span<const Regime> regimes,
                  std::span<const std::size_t> live) {
  for (auto cell = cells.begin(); const Regime& regime : regimes) {
    const double good = chance_to_show(regime, false, launch.machine);
    const double bad = chance_to_show(regime, true, launch.machine);
    for (const std::size_t effect : live)
      *cell++ *= likelihood_of(launch, effect, bad) / likelihood_of(launch, effect, good);
  }
}

Wide sum_of(std::span<const Wide> cells) { return std::accumulate(cells.begin(), cells.end(), Wide{0}); }

// A launch with a commit reverted is of good code only if that commit is the culprit, and the only one.
// Returns the chance that it is not the only one.
double count_reverts(std::vector<Wide>& cells, std::size_t culprit,
                     std::span<const LaunchLikelihood> launches, std::span<const Regime> regimes,
                     std::span<const std::size_t> live) {
  constexpr double kPrior = CulpritPosterior::kPriorUncured;
  std::vector<Wide> uncured = cells;
  for (const LaunchLikelihood& launch : launches) {
    if (launch.reverted) count_as_bad(uncured, launch, regimes, live);
    if (launch.reverted && launch.reverted != culprit) count_as_bad(cells, launch, regimes, live);
  }
  for (std::size_t cell = 0; cell < cells.size(); ++cell)
    cells[cell] = (1 - kPrior) * cells[cell] + kPrior * uncured[cell];
  return static_cast<double>(kPrior * sum_of(uncured) / sum_of(cells));
}

struct Predicted {
  std::vector<double> good;
  std::vector<double> bad;
};

Predicted predict(const LaunchForecast& forecast, std::span<const double> effects,
                  std::span<const double> strikes, std::span<const double> flukes) {
  constexpr double kNegligible = 1e-7;
  Predicted result{std::vector<double>(forecast.bins), std::vector<double>(forecast.bins)};
  for (std::size_t effect = 0; effect < effects.size(); ++effect) {
    if (effects[effect] < kNegligible) continue;
    for (std::size_t bin = 0; bin < forecast.bins; ++bin) {
      const double clean = forecast.clean[effect * forecast.bins + bin];
      const double faulty = forecast.faulty[effect * forecast.bins + bin];
      result.good[bin] += effects[effect] * clean + flukes[effect] * (faulty - clean);
      result.bad[bin] += effects[effect] * clean + strikes[effect] * (faulty - clean);
    }
  }
  return result;
}

}  // namespace

double entropy(std::span<const double> probabilities) {
  double sum = 0;
  for (const double probability : probabilities) {
    if (probability > 0) sum -= probability * std::log(probability);
  }
  return sum;
}

CulpritPosterior::CulpritPosterior(const CulpritPrior& prior, std::span<const LaunchLikelihood> launches,
                                   std::span<const PastResult> history)
    : commits_(prior.commits), effects_(prior.effects.size()), regimes_(prior.regimes.size()) {
  const std::size_t no_fault = commits_.size() - 1;
  std::set<std::size_t> ends{no_fault - 1, no_fault};
  for (const LaunchLikelihood& launch : launches) {
    if (launch.reverted) ends.insert(*launch.reverted - 1);
    ends.insert(launch.reverted.value_or(launch.commit));
  }
  for (const PastResult& job : history) ends.insert(job.commit);
  for (const std::size_t last : ends)
    stretches_.push_back({.first = stretches_.empty() ? 0 : stretches_.back().last + 1, .last = last});
  const bool has_reverts = std::ranges::any_of(
      launches, [](const LaunchLikelihood& launch) { return launch.reverted.has_value(); });

  // Moving the first bad commit from the newest stretch to the oldest turns launches from good to bad.
  const std::vector<std::size_t> live = live_effects(effects_.size(), launches);
  std::vector<Wide> running = all_good(prior, live, launches);
  std::vector<std::vector<Wide>> by_regime(stretches_.size(), std::vector<Wide>(regimes_.size()));
  Wide total = 0;
  for (std::size_t index = stretches_.size(); index-- > 0;) {
    Stretch& stretch = stretches_[index];
    for (const LaunchLikelihood& launch : launches) {
      if (!launch.reverted && launch.commit == stretch.last)
        count_as_bad(running, launch, prior.regimes, live);
    }
    std::vector<Wide> cells = running;
    if (has_reverts && stretch.last < no_fault)
      uncured_[stretch.last] = count_reverts(cells, stretch.last, launches, prior.regimes, live);
    std::vector<Wide> agreement(regimes_.size());
    for (std::size_t regime = 0; regime < regimes_.size(); ++regime) {
      agreement[regime] = history_likelihood(history, stretch.last, prior.regimes[regime].rate);
      by_regime[index][regime] =
          agreement[regime] * sum_of(std::span(cells).subspan(regime * live.size(), live.size()));
    }
    const Wide likelihood = sum_of(by_regime[index]);
    stretch.effects = stretch.strikes = stretch.flukes = std::vector<double>(effects_.size());
    for (std::size_t regime = 0; regime < regimes_.size() && likelihood > 0; ++regime) {
      const Wide scale = agreement[regime] / likelihood;
      const double strikes = chance_to_show(prior.regimes[regime], true, {});
      for (std::size_t slot = 0; slot < live.size(); ++slot) {
        const std::size_t effect = live[slot];
        const auto share = static_cast<double>(cells[regime * live.size() + slot] * scale);
        stretch.effects[effect] += share;
        stretch.strikes[effect] += share * strikes;
        stretch.flukes[effect] += share * prior.regimes[regime].background;
      }
    }
    total += likelihood * std::accumulate(&commits_[stretch.first], &commits_[stretch.last] + 1, 0.0);
  }

  for (std::size_t index = 0; index < stretches_.size(); ++index) {
    const Stretch& stretch = stretches_[index];
    const auto scale = static_cast<double>(sum_of(by_regime[index]) / total);
    double weight = 0;
    for (std::size_t commit = stretch.first; commit <= stretch.last; ++commit) {
      weight += commits_[commit];
      commits_[commit] *= scale;
    }
    for (std::size_t effect = 0; effect < effects_.size(); ++effect)
      effects_[effect] += weight * scale * stretch.effects[effect];
    for (std::size_t regime = 0; regime < regimes_.size(); ++regime)
      regimes_[regime] += weight * static_cast<double>(by_regime[index][regime] / total);
  }
}

std::vector<double> CulpritPosterior::information(const LaunchForecast& forecast) const {
  std::vector<Predicted> predictions;
  std::vector<double> overall(forecast.bins);  // The results of launching the commit reached so far.
  double left_over = 0;                        // Their entropy once the first bad commit is known.
  for (const Stretch& stretch : stretches_) {
    const Predicted& predicted =
        predictions.emplace_back(predict(forecast, stretch.effects, stretch.strikes, stretch.flukes));
    const double mass = std::accumulate(&commits_[stretch.first], &commits_[stretch.last] + 1, 0.0);
    for (std::size_t bin = 0; bin < forecast.bins; ++bin) overall[bin] += mass * predicted.good[bin];
    left_over += mass * entropy(predicted.good);
  }
  std::vector<double> gains;
  for (std::size_t index = 0; index < stretches_.size(); ++index) {
    const Predicted& predicted = predictions[index];
    const double change = entropy(predicted.bad) - entropy(predicted.good);
    for (std::size_t commit = stretches_[index].first; commit <= stretches_[index].last; ++commit) {
      for (std::size_t bin = 0; bin < forecast.bins; ++bin) {
        overall[bin] += commits_[commit] * (predicted.bad[bin] - predicted.good[bin]);
      }
      left_over += commits_[commit] * change;
      gains.push_back(std::max(0.0, entropy(overall) - left_over));
    }
  }
  gains.pop_back();
  return gains;
}

double CulpritPosterior::capacity(const LaunchForecast& forecast) const {
  std::vector<double> strikes(effects_.size());
  std::vector<double> flukes(effects_.size());
  for (const Stretch& stretch : stretches_) {
    const double mass = std::accumulate(&commits_[stretch.first], &commits_[stretch.last] + 1, 0.0);
    for (std::size_t effect = 0; effect < strikes.size(); ++effect) {
      strikes[effect] += mass * stretch.strikes[effect];
      flukes[effect] += mass * stretch.flukes[effect];
    }
  }
  const Predicted predicted = predict(forecast, effects_, strikes, flukes);
  std::vector<double> mixed(forecast.bins);
  for (std::size_t bin = 0; bin < forecast.bins; ++bin)
    mixed[bin] = (predicted.good[bin] + predicted.bad[bin]) / 2;
  return entropy(mixed) - (entropy(predicted.good) + entropy(predicted.bad)) / 2;
}

}  // namespace evalbisect
