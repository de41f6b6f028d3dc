#include "base/date.h"

#include <fmt/format.h>

#include <array>
#include <chrono>

#include "base/error.h"
#include "base/pattern.h"
#include "base/text.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

// From digits, or from at least three letters of its English name. 0 if it is neither.
unsigned month_number(std::string_view word) {
  constexpr std::array<std::string_view, 12> kMonths{"january",   "february", "march",    "april",
                                                     "may",       "june",     "july",     "august",
                                                     "september", "october",  "november", "december"};
  for (unsigned i = 0; i < kMonths.size(); ++i) {
    if (word.size() >= 3 && kMonths[i].starts_with(word)) return i + 1;
  }
  return static_cast<unsigned>(parse_int(word).value_or(0));
}

}  // namespace

std::string parse_date(std::string_view text) {
  static const Pattern year_first(R"(^(\d{4})[-/. ](\d\d?|[a-z]+)[-/. ](\d\d?)(?:[t ]\d\d:\d\d[\d:.]*z?)?$)");
  static const Pattern packed(R"(^(\d{4})(\d\d)(\d\d)$)");
  static const Pattern day_first(R"(^(\d\d?)(?:st|nd|rd|th)?[-/. ]+([a-z]+)[-/., ]+(\d{4})$)");
  static const Pattern month_first(R"(^([a-z]+)[-/. ]+(\d\d?)(?:st|nd|rd|th)?[-/., ]+(\d{4})$)");
  static const Pattern year_last(R"(^(\d\d?)([-/.])(\d\d?)[-/.](\d{4})$)");
  const std::string clean = replace_all(lower(trim_pasted(text)), kNoBreakSpace, " ");
  const auto number = [](std::string_view digits) {
    return static_cast<unsigned>(parse_int(digits).value_or(0));
  };
  const auto day_of = [&](std::string_view year, std::string_view month, std::string_view day) {
    const std::chrono::year_month_day date{std::chrono::year(static_cast<int>(number(year))),
                                           std::chrono::month(month_number(month)),
                                           std::chrono::day(number(day))};
    if (!date.ok()) throw InputError(fmt::format("there is no such day as '{}'", one_line(text, 60)));
    return fmt::format("{}-{:02}-{:02}", year, month_number(month), number(day));
  };
  for (const Pattern* form : {&year_first, &packed}) {
    if (const auto parts = form->find(clean)) return day_of(parts->at(1), parts->at(2), parts->at(3));
  }
  if (const auto parts = day_first.find(clean)) return day_of(parts->at(3), parts->at(2), parts->at(1));
  if (const auto parts = month_first.find(clean)) return day_of(parts->at(3), parts->at(1), parts->at(2));
  const auto parts = year_last.find(clean);
  if (!parts)
    throw InputError(fmt::format("'{}' is not a date; write one like 2027-01-31", one_line(text, 60)));
  const std::string_view first = parts->at(1);
  const std::string_view second = parts->at(3);
  const std::string_view year = parts->at(4);
  // Where dots are used, the day comes first.
  if (parts->at(2) == "." || number(first) > 12 || number(first) == number(second))
    return day_of(year, second, first);
  if (number(second) > 12) return day_of(year, first, second);
  throw InputError(fmt::format("'{}' could be {} or {}; write one of those", clean,
                               day_of(year, first, second), day_of(year, second, first)));
}

}  // namespace evalbisect
