#include "check/scoring/scoring.h"

#include <map>

#include "base/pattern.h"
#include "check/scoring/final_number.h"

namespace evalbisect {
namespace {

using Extracted = std::optional<std::string>;

std::string without(std::string_view text, std::string_view unwanted) {
  std::string result(text);
  std::erase_if(result, [&](char c) { return unwanted.find(c) != std::string_view::npos; });
  return result;
}

// For patterns that match any digit and no blank: the search can start at the blank before the last digit.
Extracted last_match(const Pattern& pattern, std::string_view text) {
  const size_t digit = text.find_last_of("0123456789");
  const size_t start = digit == std::string_view::npos ? digit : text.find_last_of(" \n", digit);
  const auto match = pattern.find_last(text.substr(start == std::string_view::npos ? 0 : start));
  return match ? Extracted(*match) : std::nullopt;
}

Score harness_score(Extracted extracted, const std::string& gold) {
  const auto normalise = [](const std::string& text) {
    std::string plain = lower(without(text, ",$"));
    if (plain.ends_with('.')) plain.pop_back();
    return plain;
  };
  const bool correct = extracted && normalise(*extracted) == normalise(gold);
  return {std::move(extracted), correct};
}

Score strict_match(std::string_view reply, const std::string& gold) {
  static const Pattern marked(R"(#### (-?[0-9.,]+))");
  const auto match = marked.find(reply);
  return harness_score(match ? Extracted(match->at(1)) : std::nullopt, gold);
}

Score flexible_extract(std::string_view reply, const std::string& gold) {
  static const Pattern number(R"(-?[$0-9.,]{2,}|-?[0-9]+)");
  return harness_score(last_match(number, reply), gold);
}

// The value of the last match as Python reads a literal: only ASCII digits, and no zero before an integer.
Extracted last_literal(const Pattern& pattern, std::string_view text) {
  const Extracted match = last_match(pattern, without(text, ","));
  if (!match || match->find_first_not_of("-.0123456789") != std::string::npos) return std::nullopt;
  std::string value = canonical_number(*match);
  if (!contains(*match, ".") && value != "0" && (value != *match || without(value, "-").size() > 4300))
    return std::nullopt;
  return value;
}

Score literal_score(const Pattern& pattern, std::string_view reply, const std::string& gold) {
  Extracted value = last_literal(pattern, reply);
  const bool correct = value && value == last_literal(pattern, gold);
  return {std::move(value), correct};
}

Score last_integer(std::string_view reply, const std::string& gold) {
  static const Pattern digits(R"(\p{Nd}+)");
  return literal_score(digits, reply, gold);
}

Score last_number(std::string_view reply, const std::string& gold) {
  static const Pattern number(R"(-?\p{Nd}+\.?\p{Nd}*)");
  return literal_score(number, reply, gold);
}

const auto& copied_metrics() {
  static const std::map<std::string, Score (*)(std::string_view, const std::string&)> metrics{
      {"strict-match", strict_match},
      {"flexible-extract", flexible_extract},
      {"last-integer", last_integer},
      {"last-number", last_number}};
  return metrics;
}

}  // namespace

Strings metric_names() {
  Strings names;
  for (const auto& entry : copied_metrics()) names.push_back(entry.first);
  names.emplace_back("numeric");
  return names;
}

Score score_reply(const std::string& metric, std::string_view reply, const std::string& gold,
                  std::string_view question) {
  if (metric != "numeric") return copied_metrics().at(metric)(reply, gold);
  Extracted value = final_number(reply, question);
  const bool correct = value == canonical_number(without(gold, ",$"));
  return {std::move(value), correct};
}

}  // namespace evalbisect
