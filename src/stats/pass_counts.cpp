#include "stats/pass_counts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace evalbisect {

PassCounts sum_counts(std::span<const PassCounts> groups) {
  return std::accumulate(groups.begin(), groups.end(), PassCounts{});
}

double rate_fit(PassCounts counts) {
  if (counts.passed == 0 || counts.failed == 0) return 0;
  const double rate = counts.failure_rate();
  return counts.failed * std::log(rate) + counts.passed * std::log(1 - rate);
}

double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);  // std::lgamma writes to a global.
}

double log_binomial(double n, double k) { return log_gamma(n + 1) - log_gamma(k + 1) - log_gamma(n - k + 1); }

double excess_failure_chance(PassCounts inside, PassCounts outside) {
  if (inside.failure_rate() <= outside.failure_rate()) return 1;
  const PassCounts all = inside + outside;
  double term = std::exp(log_binomial(all.failed, inside.failed) + log_binomial(all.passed, inside.passed) -
                         log_binomial(all.total(), inside.total()));
  double chance = term;
  while (inside.passed > 0 && outside.failed > 0 && term > chance * 1e-9) {
    term *= static_cast<double>(inside.passed--) * outside.failed--;
    term /= static_cast<double>(++inside.failed) * ++outside.passed;
    chance += term;
  }
  return std::min(chance, 1.0);
}

std::optional<FailingGroups> find_failing_groups(std::span<const PassCounts> groups) {
  const PassCounts all = sum_counts(groups);
  std::vector<size_t> order;
  for (size_t i = 0; i < groups.size(); ++i) {
    if (groups[i].total() >= 2) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), [&](size_t i) { return groups[i].failure_rate(); });

  FailingGroups best;
  size_t taken = 0;
  PassCounts inside;
  for (size_t count = 1; count <= order.size() && groups[order[count - 1]].failed > 0; ++count) {
    inside = inside + groups[order[count - 1]];
    const PassCounts outside = all - inside;
    if (outside.total() == 0 || inside.failure_rate() < outside.failure_rate() + 0.25) continue;
    const double choices = log_binomial(static_cast<double>(order.size()), static_cast<double>(count));
    const double chance =
        std::exp(std::log(std::max(excess_failure_chance(inside, outside), 1e-300)) + choices);
    if (chance > best.chance) continue;
    best = {{}, inside, outside, chance};
    taken = count;
  }
  // A division without one exception is accepted on less, as a step is.
  const bool clean =
      best.inside.passed == 0 && best.outside.failed == 0 && std::min(all.passed, all.failed) >= 3;
  if (taken == 0 || best.chance > (clean ? 0.11 : 0.005)) return std::nullopt;
  order.resize(taken);
  best.groups = std::move(order);
  return best;
}

}  // namespace evalbisect
