#include "stats/gate.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "stats/normal.h"
#include "stats/paired.h"

namespace evalbisect {
namespace {

constexpr double kEarlyShare = 0.1;  // Of alpha, for stopping early; the final test has the rest.

// One launch of the budget gets `share` of alpha, and the others divide the rest.
double alpha_of_launch(const GateSettings& settings, bool favoured, double share) {
  if (settings.launch_budget <= 1) return settings.alpha;
  return settings.alpha * (favoured ? share : (1 - share) / (settings.launch_budget - 1));
}

// A collapse is stopped in the first launch.
double early_alpha(const GateSettings& settings, int launch) {
  return kEarlyShare * alpha_of_launch(settings, launch == 0, 0.9);
}

// A small drop gets its last chance in the last launch.
double final_alpha(const GateSettings& settings, int launch) {
  return (1 - kEarlyShare) * alpha_of_launch(settings, launch + 1 >= settings.launch_budget, 0.7);
}

double mean_wealth(const std::array<double, 4>& wealth) {
  return std::accumulate(wealth.begin(), wealth.end(), 0.0) / static_cast<double>(wealth.size());
}

std::size_t right_answers_needed(double floor, std::size_t questions) {
  return static_cast<std::size_t>(std::max(0.0, std::ceil(floor * static_cast<double>(questions) - 1e-9)));
}

GateResult final_test(const BaselineSummary& baseline, std::span<const Marks> launches,
                      const GateSettings& settings, int launch) {
  constexpr double kZ95 = 1.645;
  const double tau = launch_noise(baseline);
  const PairedTest test = paired_test(baseline, summarise_runs(launches), tau);
  const NoiseBand band = noise_band(baseline, settings.alpha);
  GateResult result{.compared = test.compared,
                    .expected = test.expected,
                    .drop = test.drop,
                    .upper_bound = test.drop + kZ95 * test.standard_error,
                    .p = test.p,
                    .tau = tau,
                    .band_low = band.low,
                    .band_high = band.high};
  if (result.p <= final_alpha(settings, launch)) {
    result.verdict = GateVerdict::regression;
  } else if (result.compared > 0 && result.upper_bound < settings.margin) {
    result.verdict = GateVerdict::pass;
  }
  return result;
}

}  // namespace

NoiseBand noise_band(const BaselineSummary& baseline, double alpha) {
  if (baseline.runs() == 0 || baseline.questions() == 0) return {.low = 0, .high = 1};
  const double tau = launch_noise(baseline);
  const double variance =
      tau * tau + disagreement(baseline) / (2.0 * static_cast<double>(baseline.questions()));
  const double width =
      -normal_quantile((1 - kEarlyShare) * alpha) * std::sqrt(variance * (1 + 1.0 / baseline.runs()));
  const double accuracy = baseline_accuracy(baseline);
  return {.low = std::max(0.0, accuracy - width), .high = std::min(1.0, accuracy + width)};
}

BaselineGate::BaselineGate(BaselineSummary baseline, GateSettings settings, int launch)
    : baseline_(std::move(baseline)),
      settings_(settings),
      launch_(launch),
      tau_(launch_noise(baseline_)),
      marks_(baseline_.questions()) {}

void BaselineGate::add(std::size_t question, bool correct) {
  constexpr std::array<double, 4> kOddsRatios{2, 4, 16, 256};
  if (stopped() || question >= marks_.size()) return;
  marks_[question] = correct;
  ++seen_;
  const double runs = baseline_.runs_answering(question);
  if (runs == 0) return;
  // With nothing changed, this launch is as likely as any other to be among those that failed the question.
  const double fails = 1 - (baseline_.passes[question] + (correct ? 1 : 0)) / (runs + 1);
  const double allowed_shift = 3 * tau_ * std::sqrt(1 + 1 / runs);
  for (std::size_t bet = 0; bet < wealth_.size(); ++bet) {
    const double odds = kOddsRatios[bet];
    const double fee = 1 + allowed_shift * runs * (odds - 1) / (runs + odds);
    wealth_[bet] *= (correct ? 1 : odds) / ((1 - fails + odds * fails) * fee);
  }
}

void BaselineGate::skip(std::size_t question) {
  if (!stopped() && question < marks_.size()) ++seen_;
}

bool BaselineGate::stopped() const { return evidence() * early_alpha(settings_, launch_) >= 1; }

double BaselineGate::evidence() const { return mean_wealth(wealth_); }

GateResult BaselineGate::result() const {
  GateResult result = final_test(baseline_, {&marks_, 1}, settings_, launch_);
  const bool complete = seen_ >= marks_.size();
  if (stopped()) {
    result.verdict = GateVerdict::regression;
    result.stopped_early = !complete;
    result.p = 1 / evidence();  // The final test's p does not allow for stopping at will.
  } else if (!complete) {
    result.verdict = GateVerdict::inconclusive;
  }
  return result;
}

FloorGate::FloorGate(double floor, std::size_t questions, double alpha)
    : floor_(floor), alpha_(alpha), questions_(questions) {}

void FloorGate::add(bool correct) {
  constexpr std::array<double, 4> kSharesOfFloor{0.97, 0.9, 0.6, 0.1};
  if (stopped_ || right_ + wrong_ == questions_) return;
  const auto needed = static_cast<double>(right_answers_needed(floor_, questions_));
  const double rights_left = needed - static_cast<double>(right_);
  const double wrongs_left = static_cast<double>(questions_ - wrong_) - needed;
  ++(correct ? right_ : wrong_);
  if (!correct && wrongs_left <= 0) {
    stopped_ = true;
    return;
  }
  // Each bet is a likelihood ratio, for drawing without replacement, of a lower score to the floor itself.
  for (std::size_t bet = 0; bet < wealth_.size(); ++bet) {
    const double shortfall = needed - std::floor(kSharesOfFloor[bet] * needed);
    if (!correct) {
      wealth_[bet] *= (wrongs_left + shortfall) / wrongs_left;
    } else {
      wealth_[bet] *= rights_left > 0 ? std::max(0.0, rights_left - shortfall) / rights_left : 0;
    }
  }
  stopped_ = evidence() * kEarlyShare * alpha_ >= 1;
}

void FloorGate::skip() {
  if (stopped_ || right_ + wrong_ == questions_) return;
  add(true);
  ++skipped_;
}

double FloorGate::evidence() const { return mean_wealth(wealth_); }

std::size_t FloorGate::required() const { return right_answers_needed(floor_, questions_ - skipped_); }

GateVerdict FloorGate::verdict() const {
  if (stopped_) return GateVerdict::regression;
  if (right_ + wrong_ < questions_ || skipped_ == questions_) return GateVerdict::inconclusive;
  return right_ - skipped_ >= required() ? GateVerdict::pass : GateVerdict::regression;
}

RelaunchDecision judge_launches(const BaselineSummary& baseline, std::span<const Marks> launches,
                                const GateSettings& settings) {
  constexpr double kSuspicious = 0.13;  // A p this low is worth another launch.
  const int made = static_cast<int>(launches.size());
  GateResult result = final_test(baseline, launches, settings, made - 1);
  const bool unsettled = result.verdict == GateVerdict::inconclusive ||
                         (result.verdict == GateVerdict::pass && result.p <= kSuspicious);
  const bool launch_again = unsettled && made < settings.launch_budget;
  if (launch_again) result.verdict = GateVerdict::inconclusive;
  return {.result = result, .launch_again = launch_again};
}

}  // namespace evalbisect
