#pragma once

#include <string>

// Chances and shares as text. Rounding never makes one read as impossible or certain.
namespace evalbisect {

// An estimate, rounded down: "99.2%", "under 0.1%", and at most "99.9%".
std::string format_chance(double chance);

// A counted share, in whole percent. "0%" and "100%" are exact; near them it is "under 1%" or "over 99%".
std::string format_share(double share);

// "p = 0.031", "p < 1e-300" or "p > 0.99".
std::string format_p_value(double p);

}  // namespace evalbisect
