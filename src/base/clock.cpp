#include "base/clock.h"

#include <fmt/format.h>

#include <absl/time/clock.h>
#include <array>

#include "base/error.h"
#include "base/text.h"

namespace evalbisect {

std::string timestamp(double seconds_ago) {
  return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ",
                          std::max(absl::UnixEpoch(), absl::Now() - absl::Seconds(seconds_ago)),
                          absl::UTCTimeZone());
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
