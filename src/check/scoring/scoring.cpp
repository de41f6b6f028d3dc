#include "check/scoring/scoring.h"

#include <algorithm>
#include <map>

#include "base/pattern.h"
#include "check/scoring/final_number.h"
#include "check/scoring/stated_answer.h"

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

Score first_letter(const Pattern& pattern, std::string_view reply, const std::string& gold) {
  const auto match = pattern.find(reply);
  return {match ? Extracted(match->at(1)) : std::nullopt, match && match->at(1) == gold};
}

// SGLang's script knows A to D, which is all that GPQA has.
Score simple_evals_letter(std::string_view reply, const std::string& gold) {
  static const Pattern letter(R"((?i)Answer\s*:\s*([A-D]))");
  return first_letter(letter, reply, gold);
}

Score mmlu_pro_letter(std::string_view reply, const std::string& gold) {
  static const Pattern letter(R"(answer is \(?([A-J]))");
  return first_letter(letter, reply, gold);
}

Score any_letter(std::string_view reply, const std::string& gold) {
  const Extracted letter = chosen_letter(reply);
  return {letter, letter == gold};
}

Score boxed_score(std::string_view reply, const std::string& gold) {
  const Extracted answer = boxed_answer(reply);
  return {answer, answer && plain_math(*answer) == plain_math(gold)};
}

Score exact_score(std::string_view reply, const std::string& gold) {
  const Extracted answer = stated_text(reply);
  const std::string wanted = plain_text(gold);
  return {answer, answer && (plain_text(*answer) == wanted || plain_text(reply) == wanted)};
}

// A number inside a longer one is another number.
Score contains_score(std::string_view reply, const std::string& gold) {
  const std::string text = " " + plain_text(reply) + " ";
  const std::string wanted = plain_text(gold);
  const auto is_digit = [](char c) { return c >= '0' && c <= '9'; };
  for (size_t at = text.find(wanted, 1); !wanted.empty() && at != std::string::npos;
       at = text.find(wanted, at + 1)) {
    const bool runs_on = (is_digit(wanted.front()) && is_digit(text[at - 1])) ||
                         (is_digit(wanted.back()) && is_digit(text[at + wanted.size()]));
    if (!runs_on) return {gold, true};
  }
  return {stated_text(reply), false};
}

const Strings kChoiceMetrics{"choice", "simple-evals", "mmlu-pro"};

const auto& metric_table() {
  static const std::map<std::string, Score (*)(std::string_view, const std::string&)> metrics{
      {"strict-match", strict_match}, {"flexible-extract", flexible_extract},
      {"last-integer", last_integer}, {"last-number", last_number},
      {"choice", any_letter},         {"simple-evals", simple_evals_letter},
      {"mmlu-pro", mmlu_pro_letter},  {"boxed", boxed_score},
      {"exact", exact_score},         {"contains", contains_score}};
  return metrics;
}

}  // namespace

Strings metric_names() {
  Strings names;
  for (const auto& entry : metric_table()) names.push_back(entry.first);
  names.emplace_back("numeric");
  return names;
}

bool is_choice_metric(const std::string& metric) { return std::ranges::count(kChoiceMetrics, metric) > 0; }

bool is_number_metric(const std::string& metric) {
  return !is_choice_metric(metric) && metric != "boxed" && metric != "exact" && metric != "contains";
}

Strings metrics_beside(const std::string& metric, Strings usual) {
  if (!is_number_metric(metric)) usual = is_choice_metric(metric) ? Strings{"choice"} : Strings();
  if (std::ranges::count(usual, metric) == 0) usual.push_back(metric);
  return usual;
}

Score score_reply(const std::string& metric, std::string_view reply, const std::string& gold,
                  std::string_view question) {
  if (metric != "numeric") return metric_table().at(metric)(reply, gold);
  Extracted value = final_number(reply, question);
  const bool correct = value == canonical_number(without(gold, ",$"));
  return {std::move(value), correct};
}

}  // namespace evalbisect
