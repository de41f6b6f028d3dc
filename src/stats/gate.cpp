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

// A collapse is stopped in the first launch.
double early_alpha(const GateSettings& settings, int launch) {
  const double share = settings.launch_budget <= 1 ? 1
                       : launch == 0               ? 0.9
                                                   : 0.1 / (settings.launch_budget - 1);
  return kEarlyShare * settings.alpha * share;
}

// A small drop gets its last chance in the last launch, and a plain one should need only the first.
double final_alpha(const GateSettings& settings, int launch) {
  const int budget = settings.launch_budget;
  const double before_last = budget == 2 ? 0.3 : launch == 0 ? 0.15 : 0.15 / (budget - 2);
  return (1 - kEarlyShare) * settings.alpha * (budget <= 1 ? 1 : launch + 1 >= budget ? 0.7 : before_last);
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
  const PairedTest test = paired_test(baseline, summarise_runs(launches),
                                      shift_from(baseline, static_cast<int>(launches.size())));
  const NoiseBand band = noise_band(baseline, settings.alpha);
  GateResult result{.compared = test.compared,
                    .expected = test.expected,
                    .drop = test.drop,
                    .upper_bound = test.drop + kZ95 * test.standard_error,
                    .p = test.p,
                    .tau = typical_noise(noise_of(baseline)),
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
  const double sampling = sampling_variance(disagreement(baseline), baseline.questions());
  const double width =
      rare_shift(shift_from(baseline, 1), sampling * (1 + 1.0 / baseline.runs()), (1 - kEarlyShare) * alpha);
  const double accuracy = baseline_accuracy(baseline) + baseline.correction;
  return {.low = std::max(0.0, accuracy - width), .high = std::min(1.0, accuracy + width)};
}

BaselineGate::BaselineGate(BaselineSummary baseline, GateSettings settings, int launch)
    : baseline_(std::move(baseline)),
      settings_(settings),
      launch_(launch),
      rare_shift_(rare_shift(noise_of(baseline_), 0, normal_cdf(-3))),
      marks_(baseline_.questions()) {}

void BaselineGate::add(std::size_t question, bool correct) {
  if (stopped() || question >= marks_.size()) return;
  marks_[question] = correct;
  ++seen_;
  bet(wealth_, {question, correct});
}

void BaselineGate::bet(Wealth& wealth, SentAnswer answer) const {
  constexpr Wealth kOddsRatios{2, 4, 16, 256};
  const auto [question, correct] = answer;
  const double runs = question < marks_.size() ? baseline_.runs_answering(question) : 0;
  if (runs == 0) return;
  // With nothing changed, this launch is as likely as any other to be among those that failed the question.
  const double fails = 1 - (baseline_.passes[question] + (correct ? 1 : 0)) / (runs + 1);
  const double allowed_shift = rare_shift_ * std::sqrt(1 + 1 / runs);
  for (std::size_t index = 0; index < wealth.size(); ++index) {
    const double odds = kOddsRatios[index];
    const double fee = 1 + allowed_shift * runs * (odds - 1) / (runs + odds);
    wealth[index] *= (correct ? 1 : odds) / ((1 - fails + odds * fails) * fee);
  }
}

void BaselineGate::skip(std::size_t question) {
  if (!stopped() && question < marks_.size()) ++seen_;
}

bool BaselineGate::suffices(const Wealth& wealth) const {
  return mean_wealth(wealth) * early_alpha(settings_, launch_) >= 1;
}

bool BaselineGate::stopped() const { return suffices(wealth_); }

bool BaselineGate::would_stop(std::span<const SentAnswer> answers) const {
  Wealth wealth = wealth_;
  for (size_t next = 0; next < answers.size() && !suffices(wealth); ++next) bet(wealth, answers[next]);
  return suffices(wealth);
}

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

bool FloorGate::would_stop(std::span<const SentAnswer> answers) const {
  FloorGate supposed = *this;
  for (const SentAnswer& answer : answers) supposed.add(answer.correct);
  return supposed.stopped();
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
  constexpr int kUsualLaunches = 3;     // More go only to a drop that is likely to be real.
  constexpr double kLikelyReal = 0.05;
  const int made = static_cast<int>(launches.size());
  GateResult result = final_test(baseline, launches, settings, made - 1);
  const bool doubtful = result.verdict == GateVerdict::inconclusive || result.p <= kSuspicious;
  const bool unsettled = result.verdict != GateVerdict::regression &&
                         (made < kUsualLaunches ? doubtful : result.p <= kLikelyReal);
  const bool launch_again = unsettled && made < settings.launch_budget;
  if (launch_again) result.verdict = GateVerdict::inconclusive;
  return {.result = result, .launch_again = launch_again};
}

double share_of_night(std::size_t cells, std::vector<double> others, double alpha) {
  const auto share = [&] {
    return std::min(1.0, static_cast<double>(others.size() + 1) / static_cast<double>(cells));
  };
  std::ranges::sort(others);
  while (!others.empty() && others.back() > alpha * share()) others.pop_back();
  return share();
}

}  // namespace evalbisect
