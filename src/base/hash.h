#pragma once

#include <string>
#include <string_view>

namespace evalbisect {

// In lower-case hex.
std::string sha256(std::string_view data);

// Unpredictable hex digits, for names that must not collide.
std::string random_hex(size_t digits);

}  // namespace evalbisect
