#include "stats/rate_steps.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

// Steps are proposed generously, by the best path through a few failure rates. Each is then tested between
// its neighbours, and the weakest dropped until all stand. Since those stretches were chosen for looking like
// steps, the history as a whole must also be beyond chance.
namespace evalbisect {
namespace {

using RateHistory = std::span<const PassCounts>;

constexpr double kNoFit = -1e300;

double split_fit(PassCounts before, PassCounts after, bool rise) {
  const double change = after.failure_rate() - before.failure_rate();
  return (rise ? change > 0 : change < 0) ? rate_fit(before) + rate_fit(after) : kNoFit;
}

// The share of all orders of these results in which some split fits as well as `step`. Exact while that is
// cheap; beyond, an upper bound.
double split_chance(RateHistory history, const RateStep& step) {
  const PassCounts all = step.before + step.after;
  const bool rise = step.rises();
  const double here =
      rise ? excess_failure_chance(step.after, step.before) : excess_failure_chance(step.before, step.after);
  if (step.clean()) return here;
  const double bound = std::min(1.0, here * static_cast<double>(history.size() - 1));
  if (bound < 1e-7 || here > 0.1 || static_cast<double>(all.passed) * all.failed > 20'000) return bound;

  const double observed = split_fit(step.before, step.after, rise) - 1e-9;
  std::vector<double> mass(all.failed + 2, 0.0);  // By failures so far, of the orders with no such split yet.
  mass[0] = 1;
  double chance = 0;
  int drawn = 0;
  for (const PassCounts entry : history.first(history.size() - 1)) {
    for (const int end = drawn + entry.total(); drawn < end; ++drawn) {
      for (int failed = std::min(drawn, all.failed); failed >= std::max(0, drawn - all.passed); --failed) {
        const double moved = mass[failed] * (all.failed - failed) / (all.total() - drawn);
        mass[failed + 1] += moved;
        mass[failed] -= moved;
      }
    }
    for (int failed = std::max(0, drawn - all.passed); failed <= std::min(drawn, all.failed); ++failed) {
      const PassCounts before{drawn - failed, failed};
      if (split_fit(before, all - before, rise) < observed) continue;
      chance += mass[failed];
      mass[failed] = 0;
    }
  }
  return chance;
}

// Widens `earliest` and `latest` to the places that fit nearly as well at the same two rates.
void add_margins(RateHistory history, RateStep& step) {
  const auto fit = [](PassCounts counts, double rate) {
    return counts.failed * std::log(std::max(rate, 1e-9)) +
           counts.passed * std::log(std::max(1 - rate, 1e-9));
  };
  const auto gain = [&](size_t entry) {  // From counting an entry as before the step rather than after it.
    return fit(history[entry], step.before.failure_rate()) - fit(history[entry], step.after.failure_rate());
  };
  const double least = -std::log(20.0);
  step.earliest = step.latest = step.at;
  double change = 0;
  for (size_t at = step.at - 1; at > step.from && change > 5 * least; --at) {
    change -= gain(at);
    if (change > least) step.earliest = at;
  }
  change = 0;
  for (size_t at = step.at + 1; at < step.to && change > 5 * least; ++at) {
    change += gain(at - 1);
    if (change > least) step.latest = at;
  }
}

// The places where the outcome flips, if every stretch between them is unanimous and long enough.
std::optional<std::vector<size_t>> clean_cuts(RateHistory history) {
  std::vector<size_t> cuts;
  int stretch = 0;
  for (size_t i = 0; i < history.size(); ++i) {
    if (history[i].passed > 0 && history[i].failed > 0) return std::nullopt;
    if (i > 0 && (history[i].failed > 0) != (history[i - 1].failed > 0)) {
      if (stretch < kCleanStretch) return std::nullopt;
      cuts.push_back(i);
      stretch = 0;
    }
    stretch += history[i].total();
  }
  return stretch < kCleanStretch ? std::nullopt : std::optional(cuts);
}

// Viterbi's algorithm, with a price on each change of rate.
std::vector<size_t> proposed_cuts(RateHistory history) {
  constexpr std::array kRates{0.002, 0.1, 0.3, 0.5, 0.7, 0.9, 0.998};
  std::array<double, kRates.size()> log_rate{};
  std::ranges::transform(kRates, log_rate.begin(), [](double rate) { return std::log(rate); });
  const double price = std::log(static_cast<double>(history.size())) + 1;
  std::array<double, kRates.size()> fit{};
  const auto best_rate = [&] { return static_cast<uint8_t>(std::ranges::max_element(fit) - fit.begin()); };
  std::vector<std::array<uint8_t, kRates.size()>> came_from(history.size());
  for (size_t i = 0; i < history.size(); ++i) {
    const uint8_t leader = best_rate();
    const double changed = fit[leader] - price;
    for (size_t rate = 0; rate < kRates.size(); ++rate) {
      came_from[i][rate] = changed > fit[rate] ? leader : static_cast<uint8_t>(rate);
      fit[rate] = std::max(fit[rate], changed) + history[i].failed * log_rate[rate] +
                  history[i].passed * log_rate[kRates.size() - 1 - rate];
    }
  }
  std::vector<size_t> cuts;
  for (size_t i = history.size() - 1, rate = best_rate(); i > 0; rate = came_from[i--][rate]) {
    if (came_from[i][rate] != rate) cuts.push_back(i);
  }
  std::ranges::reverse(cuts);
  return cuts;
}

// The Wald-Wolfowitz test: the chance of so few runs of like results. The order within an entry is unknown,
// so it is taken to be the most broken one.
double few_runs_chance(RateHistory history) {
  const PassCounts all = sum_counts(history);
  int runs = 1;
  for (size_t i = 0; i < history.size(); ++i) {
    runs += 2 * std::min(history[i].passed, history[i].failed);
    if (i > 0 && (history[i].failure_rate() > 0.5) != (history[i - 1].failure_rate() > 0.5)) ++runs;
  }
  const double orders = log_binomial(all.total(), all.failed);
  const auto share = [&](int passing_runs, int failing_runs) {
    if (passing_runs > all.passed || failing_runs > all.failed) return 0.0;
    return std::exp(log_binomial(all.passed - 1, passing_runs - 1) +
                    log_binomial(all.failed - 1, failing_runs - 1) - orders);
  };
  double chance = 0;
  for (int r = 2; r <= runs; ++r) chance += share(r / 2, (r + 1) / 2) + share((r + 1) / 2, r / 2);
  return runs < 2 ? 1 : chance;
}

// The inverse of a Bayes factor for these steps against the best single rate, which bounds their chance. It
// sees a short outage in a long noisy history, which the count of runs misses.
double steps_bayes_chance(RateHistory history, const std::vector<RateStep>& steps) {
  const auto evidence = [](PassCounts counts) {  // Under Jeffreys' prior on the rate.
    return log_gamma(counts.passed + 0.5) + log_gamma(counts.failed + 0.5) - log_gamma(counts.total() + 1) -
           std::log(std::numbers::pi);
  };
  const auto count = static_cast<double>(steps.size());
  double factor = evidence(steps[0].before) - rate_fit(sum_counts(history)) - std::log(count * (count + 1)) -
                  log_binomial(static_cast<double>(history.size() - 1), count);
  for (const RateStep& step : steps) factor += evidence(step.after);
  return std::exp(-factor);
}

// How far a step is from standing between its neighbours; 0 if it stands.
double step_weakness(const RateStep& step) {
  if (std::abs(step.after.failure_rate() - step.before.failure_rate()) < 0.25) return 1 + step.chance;
  const bool clean = step.clean() && std::min(step.before.total(), step.after.total()) >= kCleanStretch;
  return clean || step.chance <= 0.01 ? 0 : step.chance;
}

std::vector<RateStep> standing_steps(RateHistory history, const std::vector<size_t>& cuts) {
  std::vector<RateStep> steps;
  steps.reserve(cuts.size());
  for (const size_t at : cuts) steps.push_back({.at = at});
  const auto settle = [&](size_t i, bool may_move) {
    const size_t from = i > 0 ? steps[i - 1].at : 0;
    const size_t to = i + 1 < steps.size() ? steps[i + 1].at : history.size();
    const size_t at = steps[i].at;
    RateStep step{at,
                  at,
                  at,
                  from,
                  to,
                  sum_counts(history.subspan(from, at - from)),
                  sum_counts(history.subspan(at, to - at))};
    if (may_move) {
      step = likeliest_step(history, from, to, step.rises()).value_or(step);
    } else {
      step.chance = split_chance(history.subspan(from, to - from), step);
      add_margins(history, step);
    }
    steps[i] = step;
  };
  for (size_t i = 0; i < steps.size(); ++i) settle(i, true);
  while (!steps.empty()) {
    const auto weakest = std::ranges::max_element(steps, {}, step_weakness);
    if (step_weakness(*weakest) == 0) break;
    const size_t i = weakest - steps.begin();
    steps.erase(weakest);
    if (i > 0) settle(i - 1, true);
    if (i < steps.size()) settle(i, true);
  }
  for (size_t i = 0; steps.size() > 1 && i < steps.size(); ++i) settle(i, false);  // Neighbours have moved.
  return steps;
}

}  // namespace

std::optional<RateStep> likeliest_step(RateHistory history, size_t from, size_t to, bool rise) {
  const RateHistory part = history.subspan(from, to - from);
  const PassCounts all = sum_counts(part);
  std::optional<RateStep> best;
  double best_fit = kNoFit;
  PassCounts before;
  for (size_t at = from + 1; at < to; ++at) {
    before = before + history[at - 1];
    if (history[at - 1] == history[at]) continue;  // The best split is never between like entries.
    const double fit = split_fit(before, all - before, rise);
    if (fit <= best_fit) continue;
    best_fit = fit;
    best = {at, at, at, from, to, before, all - before};
  }
  if (!best) return best;
  best->chance = split_chance(part, *best);
  add_margins(history, *best);
  return best;
}

std::vector<RateStep> find_rate_steps(RateHistory history) {
  if (history.size() < 2 || rate_fit(sum_counts(history)) == 0) return {};
  const auto clean = clean_cuts(history);
  std::vector<RateStep> steps = standing_steps(history, clean ? *clean : proposed_cuts(history));
  if (steps.empty()) return steps;
  double whole = steps[0].chance;
  if (steps.size() > 1) {
    // Two tests share the error rate.
    whole = std::min(1.0, 2 * std::min(few_runs_chance(history), steps_bayes_chance(history, steps)));
  }
  if (whole > kStepChance && !clean) {
    // Several steps are too much to claim, but the largest may stand alone.
    steps.clear();
    for (const bool rise : {true, false}) {
      const auto step = likeliest_step(history, 0, history.size(), rise);
      if (step && step->chance <= kStepChance && step_weakness(*step) == 0) return {*step};
    }
  }
  for (RateStep& step : steps) step.chance = std::max(step.chance, whole);
  return steps;
}

}  // namespace evalbisect
