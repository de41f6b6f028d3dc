#include "base/clock.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/error.h"
#include "base/text.h"

namespace evalbisect {

std::string timestamp() {
  timespec time{};
  clock_gettime(CLOCK_REALTIME, &time);
  std::tm parts{};
  gmtime_r(&time.tv_sec, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), time.tv_nsec / 1'000'000);
}

double parse_duration(const std::string& text) {
  constexpr std::array<double, 4> kSeconds{1, 60, 3600, 86400};
  const size_t unit = text.empty() ? std::string::npos : std::string_view("smhd").find(text.back());
  const bool bare = unit == std::string::npos;
  const auto number = parse_double(bare ? text : text.substr(0, text.size() - 1));
  if (!number || *number <= 0) {
    throw InputError(fmt::format("'{}' is not a length of time; write it like 90s, 45m or 6h", text));
  }
  return *number * (bare ? 1 : kSeconds.at(unit));
}

}  // namespace evalbisect
