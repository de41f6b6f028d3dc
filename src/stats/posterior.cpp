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

// By rate, then effect: prior times likelihood, supposing that every launch was of a good commit.
std::vector<Wide> all_good(const CulpritPrior& prior, std::span<const LaunchLikelihood> launches) {
  std::vector<Wide> cells(prior.rates.size() * prior.effects.size());
  for (std::size_t effect = 0; effect < prior.effects.size(); ++effect) {
    Wide product = prior.effects[effect];
    for (const LaunchLikelihood& launch : launches) product *= launch.clean[effect];
    const auto weight = [&](const TriggerRate& rate) {
      return rate.prior * (rate.rate < 1 && !prior.flakiness.empty() ? prior.flakiness[effect] : 1);
    };
    double weights = 0;
    for (const TriggerRate& rate : prior.rates) weights += weight(rate);
    for (std::size_t rate = 0; rate < prior.rates.size(); ++rate) {
      cells[rate * prior.effects.size() + effect] = product * (weight(prior.rates[rate]) / weights);
    }
  }
  return cells;
}

void count_as_bad(std::vector<Wide>& cells, const LaunchLikelihood& launch,
                  std::span<const TriggerRate> rates) {
  const std::size_t effects = launch.clean.size();
  for (std::size_t effect = 0; effect < effects; ++effect) {
    const double ratio = launch.faulty[effect] / launch.clean[effect];
    for (std::size_t rate = 0; rate < rates.size(); ++rate) {
      cells[rate * effects + effect] *= rates[rate].rate * ratio + (1 - rates[rate].rate);
    }
  }
}

struct Predicted {
  std::vector<double> good;
  std::vector<double> bad;
};

Predicted predict(const LaunchForecast& forecast, std::span<const double> effects,
                  std::span<const double> strikes) {
  constexpr double kNegligible = 1e-7;
  Predicted result{std::vector<double>(forecast.bins), std::vector<double>(forecast.bins)};
  for (std::size_t effect = 0; effect < effects.size(); ++effect) {
    if (effects[effect] < kNegligible) continue;
    for (std::size_t bin = 0; bin < forecast.bins; ++bin) {
      const double clean = forecast.clean[effect * forecast.bins + bin];
      const double faulty = forecast.faulty[effect * forecast.bins + bin];
      result.good[bin] += effects[effect] * clean;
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
    : commits_(prior.commits), effects_(prior.effects.size()), rates_(prior.rates.size()) {
  std::set<std::size_t> ends{commits_.size() - 1};
  for (const LaunchLikelihood& launch : launches) ends.insert(launch.commit);
  for (const PastResult& job : history) ends.insert(job.commit);
  for (const std::size_t last : ends) {
    stretches_.push_back({.first = stretches_.empty() ? 0 : stretches_.back().last + 1, .last = last});
  }

  // Moving the first bad commit from the newest stretch to the oldest turns launches from good to bad.
  std::vector<Wide> cells = all_good(prior, launches);
  std::vector<std::vector<Wide>> by_rate(stretches_.size(), std::vector<Wide>(rates_.size()));
  std::vector<Wide> likelihoods(stretches_.size());
  Wide total = 0;
  for (std::size_t index = stretches_.size(); index-- > 0;) {
    Stretch& stretch = stretches_[index];
    for (const LaunchLikelihood& launch : launches) {
      if (launch.commit == stretch.last) count_as_bad(cells, launch, prior.rates);
    }
    std::vector<Wide> agreement(rates_.size());
    for (std::size_t rate = 0; rate < rates_.size(); ++rate) {
      agreement[rate] = history_likelihood(history, stretch.last, prior.rates[rate].rate);
      const Wide* row = &cells[rate * effects_.size()];
      by_rate[index][rate] = agreement[rate] * std::accumulate(row, row + effects_.size(), Wide{0});
      likelihoods[index] += by_rate[index][rate];
    }
    stretch.effects.resize(effects_.size());
    stretch.strikes.resize(effects_.size());
    for (std::size_t rate = 0; rate < rates_.size() && likelihoods[index] > 0; ++rate) {
      const Wide scale = agreement[rate] / likelihoods[index];
      for (std::size_t effect = 0; effect < effects_.size(); ++effect) {
        const auto share = static_cast<double>(cells[rate * effects_.size() + effect] * scale);
        stretch.effects[effect] += share;
        stretch.strikes[effect] += share * prior.rates[rate].rate;
      }
    }
    total += likelihoods[index] * std::accumulate(&commits_[stretch.first], &commits_[stretch.last] + 1, 0.0);
  }

  for (std::size_t index = 0; index < stretches_.size(); ++index) {
    const Stretch& stretch = stretches_[index];
    const auto scale = static_cast<double>(likelihoods[index] / total);
    double weight = 0;
    for (std::size_t commit = stretch.first; commit <= stretch.last; ++commit) {
      weight += commits_[commit];
      commits_[commit] *= scale;
    }
    for (std::size_t effect = 0; effect < effects_.size(); ++effect) {
      effects_[effect] += weight * scale * stretch.effects[effect];
    }
    for (std::size_t rate = 0; rate < rates_.size(); ++rate) {
      rates_[rate] += weight * static_cast<double>(by_rate[index][rate] / total);
    }
  }
}

std::vector<double> CulpritPosterior::information(const LaunchForecast& forecast) const {
  std::vector<Predicted> predictions;
  std::vector<double> overall(forecast.bins);  // The results of launching the commit reached so far.
  double left_over = 0;                        // Their entropy once the first bad commit is known.
  for (const Stretch& stretch : stretches_) {
    const Predicted& predicted =
        predictions.emplace_back(predict(forecast, stretch.effects, stretch.strikes));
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
  for (const Stretch& stretch : stretches_) {
    const double mass = std::accumulate(&commits_[stretch.first], &commits_[stretch.last] + 1, 0.0);
    for (std::size_t effect = 0; effect < strikes.size(); ++effect) {
      strikes[effect] += mass * stretch.strikes[effect];
    }
  }
  const Predicted predicted = predict(forecast, effects_, strikes);
  std::vector<double> mixed(forecast.bins);
  for (std::size_t bin = 0; bin < forecast.bins; ++bin)
    mixed[bin] = (predicted.good[bin] + predicted.bad[bin]) / 2;
  return entropy(mixed) - (entropy(predicted.good) + entropy(predicted.bad)) / 2;
}

}  // namespace evalbisect
