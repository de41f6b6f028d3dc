#pragma once

#include <algorithm>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>

namespace evalbisect {

inline double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

// The z for which normal_cdf(z) = probability, which must lie in (0, 1).
inline double normal_quantile(double probability) {
  return -std::numbers::sqrt2 * boost::math::erfc_inv(2 * std::clamp(probability, 1e-300, 1 - 1e-16));
}

}  // namespace evalbisect
