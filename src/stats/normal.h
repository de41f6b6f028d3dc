#pragma once

#include <cmath>
#include <numbers>

namespace evalbisect {

inline double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

// The z for which normal_cdf(z) = probability, which must lie in (0, 1).
inline double normal_quantile(double probability) {
  double low = -40;
  double high = 40;
  while (high - low > 1e-12) {
    const double middle = (low + high) / 2;
    (normal_cdf(middle) < probability ? low : high) = middle;
  }
  return low;
}

}  // namespace evalbisect
