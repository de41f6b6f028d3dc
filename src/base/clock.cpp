#include "base/clock.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "base/error.h"
#include "base/text.h"

namespace evalbisect {

std::string timestamp(double seconds_ago) {
  const std::chrono::duration<double> present = std::chrono::system_clock::now().time_since_epoch();
  const auto milliseconds = static_cast<int64_t>(std::max(0.0, present.count() - seconds_ago) * 1000);
  const std::time_t seconds = milliseconds / 1000;
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%T", &parts);
  return fmt::format("{}.{:03}Z", text.data(), milliseconds % 1000);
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
