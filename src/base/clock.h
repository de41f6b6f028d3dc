#pragma once

#include <chrono>
#include <string>

namespace evalbisect {

// Seconds on a clock that never steps. Durations are doubles in seconds throughout.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// In UTC, as 2026-10-27T08:15:02.874Z; such texts sort by time.
std::string timestamp(double seconds_ago = 0);

// "90", "90s", "45m", "2.5h" or "30d" in seconds. Throws InputError.
double parse_duration(const std::string& text);

}  // namespace evalbisect
