#include "workflow/symptom.h"

#include <algorithm>
#include <cmath>

#include "workflow/bisect/observations.h"

namespace evalbisect {
namespace {

// Two drops are different faults only if this much lies between their intervals. One fault's size varies with
// layout and load, so it is wide: it parts a collapse from the loss of some points.
constexpr double kGapBetweenDrops = 0.25;

bool similar_scores(const Tally& one, const Tally& other) {
  const auto [low, high] = share_interval(one.correct, one.answered);
  const auto [other_low, other_high] = share_interval(other.correct, other.answered);
  return std::max(low - other_high, other_low - high) < kGapBetweenDrops;
}

// Any change of kernel or precision moves a fingerprint somewhat, so only one of like size is the same fault.
bool similar_drifts(const Run& one, const Run& other) {
  constexpr double kLargestRatio = 4;
  if (!one.fingerprint || !other.fingerprint) return true;
  const auto [less, more] = std::minmax(one.fingerprint->distance, other.fingerprint->distance);
  return more <= kLargestRatio * less;
}

}  // namespace

std::pair<double, double> share_interval(int count, int trials) {
  if (trials <= 0) return {0, 1};
  constexpr double kZ = 1.96;
  const double hits = std::clamp(count, 0, trials);
  const double centre = hits + kZ * kZ / 2;
  const double reach = kZ * std::sqrt(hits * (trials - hits) / trials + kZ * kZ / 4);
  return {std::max(0.0, (centre - reach) / (trials + kZ * kZ)),
          std::min(1.0, (centre + reach) / (trials + kZ * kZ))};
}

Strings newly_failing(const Run& before, const Run& after) {
  Strings cases;
  if (before.command && after.command)
    std::ranges::set_difference(after.command->failed, before.command->failed, std::back_inserter(cases));
  return cases;
}

bool same_symptom(const Run& one, const Run& other) {
  const bool failed = is_fault(one.outcome) || one.outcome == Outcome::kBuildFailed;
  if (!failed || !same_failure(one, other)) return false;
  if (one.outcome == Outcome::kAccuracyRegression)
    return one.tally.planned == 0 ? similar_drifts(one, other) : similar_scores(one.tally, other.tally);
  if (one.outcome == Outcome::kStartupFailed) return true;  // Both roles may fail, and either be first.
  const auto clash = [](const std::string& a, const std::string& b) {
    return !a.empty() && !b.empty() && a != b;
  };
  const auto kind = [](const Run& run) { return run.diagnosis ? run.diagnosis->kind : ""; };
  // An aggregated server does the work of both roles.
  const auto role = [](const Run& run) { return run.role == "server" ? "" : run.role.value_or(""); };
  return !clash(kind(one), kind(other)) &&
         (one.outcome == Outcome::kCrashed || !clash(role(one), role(other)));
}

bool accounts_for(const Run& known, const Run& run) {
  const auto damaged_alone = [](const Tally& one, const Tally& other) {
    return one.damaged() * 2 > one.answered && other.damaged() * 10 < other.answered;
  };
  const bool by_score = run.outcome == Outcome::kAccuracyRegression;
  return same_symptom(known, run) && newly_failing(known, run).empty() &&
         !(by_score && (damaged_alone(known.tally, run.tally) || damaged_alone(run.tally, known.tally)));
}

}  // namespace evalbisect
