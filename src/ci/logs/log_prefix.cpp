#include "ci/logs/log_prefix.h"

#include <algorithm>
#include <utility>

#include "base/pattern.h"

// Every line of a log has these prefixes, and regular expressions for them would take longer than reading it.
namespace evalbisect {
namespace {

using namespace std::string_view_literals;

bool is_decimal_digit(char c) { return c >= '0' && c <= '9'; }

// Removes `shape` from the start of `text` if it is there. A 9 in it stands for any digit.
bool take_shape(std::string_view& text, std::string_view shape) {
  if (text.size() < shape.size()) return false;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == '9' ? !is_decimal_digit(text[i]) : text[i] != shape[i]) return false;
  }
  text.remove_prefix(shape.size());
  return true;
}

bool take_any_shape(std::string_view& text, std::initializer_list<std::string_view> shapes) {
  for (const std::string_view shape : shapes) {
    if (text.empty() || (shape[0] != '9' && shape[0] != text[0])) continue;
    if (take_shape(text, shape)) return true;
  }
  return false;
}

bool take_digits(std::string_view& text) {
  const size_t count = std::ranges::find_if_not(text, is_decimal_digit) - text.begin();
  text.remove_prefix(count);
  return count > 0;
}

// "Oct 27 ", as `ts` writes it.
bool take_month_and_day(std::string_view& text) {
  if (text.size() < 7 || text[3] != ' ' || !is_decimal_digit(text[5]) ||
      !contains("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ", text.substr(0, 4))) {
    return false;
  }
  text.remove_prefix(7);
  return true;
}

// A time of day, with or without date, fraction, zone and brackets.
bool take_timestamp(std::string_view& line) {
  std::string_view rest = line;
  const bool bracketed = take_shape(rest, "["sv);
  const bool dated =
      take_any_shape(rest, {"9999-99-99T"sv, "9999-99-99 "sv, "9999/99/99 "sv}) || take_month_and_day(rest);
  if (!take_shape(rest, "99:99:99"sv)) return false;
  if (take_any_shape(rest, {".9"sv, ",9"sv})) take_digits(rest);
  take_any_shape(rest,
                 {"Z"sv, "+99:99"sv, "-99:99"sv, "+9999"sv, "-9999"sv, " +9999"sv, " -9999"sv, " UTC"sv});
  if (bracketed && !take_shape(rest, "]"sv)) return false;
  if (!rest.empty() && !take_any_shape(rest, {" "sv, "\t"sv, ": "sv})) return false;
  if (!dated && !bracketed) take_shape(rest, " "sv);  // Jenkins writes two spaces.
  // GitLab's runner and Kubernetes' log files name the stream next.
  take_any_shape(rest, {"99O "sv, "99E "sv, "99O+"sv, "99E+"sv, "stdout F "sv, "stderr F "sv, "stdout P "sv,
                        "stderr P "sv});
  line = rest;
  return true;
}

// "[pod/name/container] " from kubectl, "#12 34.56 " from BuildKit, and "service-1  | " from Docker Compose.
bool take_container_label(std::string_view& line) {
  static const Pattern label(R"(^(?:\[pod/[\w./-]+\]|#\d+ \d+\.\d+|\w[\w.-]*[-_]\d+ +\|)(?: |$))");
  if (!line.starts_with("[pod/") && !line.starts_with('#') && !contains(line.substr(0, 80), "|"))
    return false;
  const auto match = label.find(line);
  if (match) line.remove_prefix((*match)[0].size());
  return match.has_value();
}

}  // namespace

void remove_log_prefixes(std::string_view& line) {
  while (take_timestamp(line) || take_container_label(line)) continue;
}

std::string_view remove_job_prefix(std::string_view& line) {
  const size_t job_end = line.substr(0, 300).find('\t');
  const size_t step_end = job_end == std::string_view::npos ? job_end : line.find('\t', job_end + 1);
  if (step_end == std::string_view::npos) return {};
  const std::string_view rest = line.substr(step_end + 1);
  std::string_view stamp = rest;
  return take_shape(stamp, "9999-99-99T99:99:99") ? std::exchange(line, rest).substr(0, job_end)
                                                  : std::string_view();
}

}  // namespace evalbisect
