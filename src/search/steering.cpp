#include "search/steering.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace evalbisect {

std::vector<MovedStretch> moved_stretches(const BisectProblem& problem,
                                          std::span<const SearchAttempt> attempts) {
  constexpr double kClearly = 1.5;  // Times the noise limit.
  const auto ran = [](const SearchAttempt& attempt) {
    return attempt.launched() && !attempt.seen->failure && attempt.seen->reverted.empty();
  };
  const auto good = std::ranges::find_if(
      attempts, [&](const SearchAttempt& attempt) { return attempt.commit == 0 && ran(attempt); });
  if (!problem.drift || good == attempts.end()) return {};

  std::map<std::size_t, std::size_t> printed{{0, good->index}};  // Commit to observation.
  for (const SearchAttempt& attempt : attempts) {
    if (!ran(attempt) || attempt.index == good->index) continue;
    const auto earlier = printed.find(attempt.commit);
    const bool repeat = earlier != printed.end();
    const auto drift = problem.drift(repeat ? earlier->second : good->index, attempt.index);
    if (!drift && attempt.seen->answers.empty()) return {};  // A launch for nothing; do not ask for another.
    if (!drift) continue;
    if (repeat && *drift > kClearly) return {};
    printed.emplace(attempt.commit, attempt.index);
  }
  if (!printed.contains(problem.commits) ||
      problem.drift(good->index, printed[problem.commits]) <= kClearly) {
    return {};
  }

  std::vector<MovedStretch> stretches;
  for (auto older = printed.begin(), newer = std::next(older); newer != printed.end(); older = newer++) {
    const double excess = problem.drift(older->second, newer->second).value_or(0) - 1;
    if (excess <= 0) continue;
    stretches.push_back({.first = older->first + 1, .last = newer->first, .weight = std::min(excess, 1.0)});
  }
  return stretches;
}

void favour_stretches(std::vector<double>& prior, std::span<const MovedStretch> stretches) {
  constexpr double kOdds = 6;  // Higher odds save launches, and get harmless commits blamed more often.
  const double candidates = std::accumulate(prior.begin() + 1, prior.end() - 1, 0.0);
  double weights = 0;
  for (const MovedStretch& stretch : stretches) weights += stretch.weight;
  if (weights == 0) return;
  for (const MovedStretch& stretch : stretches) {
    const std::span inside = std::span(prior).subspan(stretch.first, stretch.last - stretch.first + 1);
    const double had = std::accumulate(inside.begin(), inside.end(), 0.0);
    for (double& weight : inside) weight *= 1 + kOdds * candidates * stretch.weight / (weights * had);
  }
  for (std::size_t commit = 1; commit + 1 < prior.size(); ++commit) prior[commit] /= 1 + kOdds;
}

}  // namespace evalbisect
