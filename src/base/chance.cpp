#include "base/chance.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace evalbisect {

std::string format_chance(double chance) {
  if (chance < 0.001) return "under 0.1%";
  return fmt::format("{:.1f}%", std::min(99.9, std::floor(chance * 1000) / 10));
}

std::string format_share(double share) {
  if (share > 0 && share < 0.01) return "under 1%";
  if (share > 0.99 && share < 1) return "over 99%";
  return fmt::format("{:.0f}%", 100 * share);
}

std::string format_p_value(double p) {
  if (p < 1e-300) return "p < 1e-300";  // A collapse on all of GSM8K is beyond the range of a double.
  return p > 0.99 ? "p > 0.99" : fmt::format("p = {:.2g}", p);
}

}  // namespace evalbisect
