#include "check/scoring/final_number.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/pattern.h"
#include "base/text.h"

namespace evalbisect {
namespace {

using Number = std::optional<std::string>;
constexpr size_t kNowhere = std::string_view::npos;

size_t offset_in(std::string_view text, std::string_view part) { return part.data() - text.data(); }

// Up to the next example that the model made up. A reply may also open by restating its own question.
std::string_view before_next_example(std::string_view text) {
  return text.substr(0, text.find("\nQuestion:", text.find_first_of("0123456789")));
}

// A chat template may have opened the thinking, so its end can come with no start.
std::string_view after_thinking(std::string_view text) {
  static const Pattern start(
      R"(<(?:seed:)?think(?:ing)?>|<reasoning>|\[THINK\]|◁think▷|<\|START_THINKING\|>|)"
      R"(<\|channel\|?>(?:analysis|thought)|^analysis[A-Z])");
  static const Pattern end(
      R"(</(?:seed:)?think(?:ing)?>|</reasoning>|\[/THINK\]|◁/think▷|<\|END_THINKING\|>|)"
      R"(<\|channel\|>final(?:<\|message\|>)?|assistantfinal|<channel\|>)");
  const std::string_view own = before_next_example(text);
  const auto opened = start.find(text);
  const auto closed = end.find(text);
  const size_t opens = opened ? offset_in(text, opened->at(0)) : kNowhere;
  if (!closed || (opens >= own.size() && opens < offset_in(text, closed->at(0)))) return own.substr(0, opens);
  text = before_next_example(text.substr(offset_in(text, closed->at(0)) + closed->at(0).size()));
  const auto last = end.find_last(text);
  return last ? text.substr(offset_in(text, *last) + last->size()) : text;
}

// Joins digit groups, and drops what only looks like a number or hides its sign.
std::string plain_notation(std::string_view text) {
  static const Pattern gap(R"((\d)(?:\{,\}|,\\!|\\[,;:! ]|\\thinspace|[\x{A0}\x{2009}\x{202F}])\s?(\d\d\d))");
  static const Pattern power_of_unit(R"(([A-Za-z}])\^\{?\d\}?)");
  // Twice, since a group's last digit is also the start of the next match.
  const std::string joined = gap.replace(gap.replace(text, R"(\1,\2)"), R"(\1,\2)");
  std::string plain =
      replace_all(replace_all(power_of_unit.replace(joined, R"(\1)"), "\u2212", "-"), "\\$", "");
  std::erase(plain, '$');
  return plain;
}

const Pattern& number_pattern() {
  static const Pattern number(R"((?:\B-)?(?:\d{1,3}(?:,\d{3})+\b|\d+)(?:\.\d+)?|\B\.\d+)");
  return number;
}

Strings numbers_in(std::string_view text) {
  Strings numbers;
  for (const auto& match : number_pattern().find_all(text))
    numbers.push_back(canonical_number(replace_all(match[0], ",", "")));
  return numbers;
}

std::string_view after_last_equals(std::string_view text) {
  const size_t equals = text.rfind('=');
  return equals != kNowhere && number_pattern().found_in(text.substr(equals)) ? text.substr(equals + 1)
                                                                              : text;
}

// What stands after a mark is one value, so there a blank groups digits and a fraction is a number.
Number marked_value(std::string_view text) {
  static const Pattern fraction(R"(^[^\d-]*?(-?)\\[dt]?frac\{(\d{1,15})\}\{(\d{1,15})\})");
  static const Pattern spaced(R"(^[^\d-]*(-?\d{1,3}(?: \d{3})+\b(?:\.\d+)?))");
  static const Pattern expression(
      R"(^\D*\d[\d,.]*\s*(?:\\sqrt|\\pi\b|(?:[-+*×^]|\\times|\\cdot|(?:\\text\{)? ?or\b ?\}?)\s*\{?\d))");
  text = after_last_equals(text);
  if (expression.found_in(text)) return std::string(trim(text));  // It equals no answer.
  if (const auto match = fraction.find(text)) {
    const double value = *parse_double(match->at(2)) / *parse_double(match->at(3));
    return canonical_number(fmt::format("{}{:.9f}", match->at(1), value));
  }
  if (const auto match = spaced.find(text)) return canonical_number(replace_all(match->at(1), " ", ""));
  const Strings numbers = numbers_in(text);
  return numbers.empty() ? Number() : numbers.front();
}

// "#### 18" and "#### 18 eggs", but not "#### 2. Eggs left" or "#### Step 2".
bool is_answer_mark(std::string_view line, bool only_or_last) {
  static const Pattern bare(R"(^\W*\d[\d,. ]*\W*$)");
  static const Pattern with_unit(R"(^\W*\d(?:[\d,]|\.\d)*(?:[ /%*]|[a-z]))");
  return bare.found_in(line) || (only_or_last && with_unit.found_in(line));
}

Number last_marked(std::string_view text) {
  static const Pattern mark(R"(\\(?:boxed|fbox)\s*\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}|)"
                            R"((?s:<answer>(.*?)</answer>)|<\|begin_of_box\|>([^<]*)|####\s*([^\n#]*))");
  const auto marks = mark.find_all(text);
  for (const auto& match : marks | std::views::reverse) {
    const std::string_view rest = text.substr(offset_in(text, match[0]) + match[0].size());
    const bool hashes = match[0].starts_with('#');
    if (hashes && !is_answer_mark(match[4], marks.size() == 1 || trim(rest).empty())) {
      if (Number inside = last_marked(match[4])) return inside;
      continue;
    }
    for (size_t group = 1; group < match.size(); ++group) {
      if (Number value = marked_value(match[group])) return value;
    }
  }
  return std::nullopt;
}

Number value_of_sentence(std::string_view sentence, const Strings& given) {
  static const Pattern bold(R"(\*\*(.+?)\*\*|\\(?:mathbf|textbf)\{([^{}]+)\})");
  static const Pattern aside(R"(([^=+*/(\s-]\s+)\([^()]*\)(\W*)$)");
  for (const auto& match : bold.find_all(sentence) | std::views::reverse) {
    if (!number_pattern().found_in(match[0])) continue;
    sentence = match[0];
    break;
  }
  const std::string main_clause = aside.replace(sentence, R"(\1\2)");
  if (number_pattern().found_in(main_clause)) sentence = main_clause;
  const std::string_view result = after_last_equals(sentence);
  const Strings numbers = numbers_in(result);
  if (numbers.empty()) return std::nullopt;
  if (result.size() < sentence.size()) return numbers.front();
  const auto is_new = [&](const std::string& number) { return std::ranges::count(given, number) == 0; };
  const auto last_new = std::find_if(numbers.rbegin(), numbers.rend(), is_new);
  return last_new != numbers.rend() ? *last_new : numbers.back();
}

// Those that hold a number, in order.
std::vector<std::string_view> sentences_in(std::string_view text) {
  static const Pattern sentence(R"((?:[^.!?\n]|[.!?][^\s*])+(?:[.!?]\**)?)");
  std::vector<std::string_view> sentences;
  for (const auto& match : sentence.find_all(text)) {
    if (number_pattern().found_in(match[0])) sentences.push_back(match[0]);
  }
  return sentences;
}

Number last_announced(std::string_view text, const Strings& given) {
  static const Pattern announcement(R"((?im:\banswer\W{0,3}(?:is\b|:)|^\W*(?:final )?answer\W*$))");
  static const Pattern correction(R"(\b(?:[Ww]ait|[Aa]ctually|[Cc]orrection|wrong|mistake)\b)");
  static const Pattern starts_with_number(R"(^[^\pL\d]*\d[^=+*/×\n]*?(?:\*\*|\pL|[.,;]\s|\n|$))");
  const auto found = announcement.find_last(text);
  if (!found) return std::nullopt;
  std::string_view rest = text.substr(offset_in(text, *found) + found->size());
  rest.remove_prefix(std::min(rest.size(), rest.find_first_not_of('*')));  // The end of "**Answer:**".
  if (correction.found_in(rest)) return std::nullopt;
  const auto sentences = sentences_in(rest);
  // "Answer:" may also open the whole working.
  if (sentences.empty() || (sentences.size() > 1 && found->back() == ':' && found->data() < text.data() + 8))
    return std::nullopt;
  const auto direct = starts_with_number.find(rest);
  if (direct && !contains(sentences[0], "=")) return marked_value(direct->at(0));
  return sentences.size() == 1 ? value_of_sentence(sentences[0], given) : std::nullopt;
}

}  // namespace

std::string canonical_number(std::string_view text) {
  const bool negative = text.starts_with('-');
  text.remove_prefix(negative ? 1 : 0);
  if (contains(text, ".")) {
    text = text.substr(0, text.find_last_not_of('0') + 1);
    text.remove_suffix(text.ends_with('.') ? 1 : 0);
  }
  text.remove_prefix(std::min(text.size(), text.find_first_not_of('0')));
  if (text.empty()) return "0";
  return std::string(negative ? "-" : "").append(text.starts_with('.') ? "0" : "").append(text);
}

std::optional<std::string> final_number(std::string_view reply, std::string_view question) {
  static const Pattern afterword(
      R"((?is)(\d.*?)\n[\s*_(>#-]*(?:note|check|verification|p\.s\.)\b[^\n]*\s*$)");
  static const Pattern millions(R"((\d+(?:\.\d+)?)\**(?: |\\text\{ )million)");
  // The answer is near the end, and some of the searches below take more than linear time.
  constexpr size_t kLongestAnswer = 64 << 10;
  reply = after_thinking(reply);
  std::string text = plain_notation(reply.substr(reply.size() - std::min(reply.size(), kLongestAnswer)));
  // A question that speaks of millions may want its answer in them.
  while (const auto match = contains(question, "million") ? std::nullopt : millions.find(text))
    text.replace(offset_in(text, match->at(0)), match->at(0).size(),
                 fmt::format("{:.0f}", parse_double(match->at(1)).value_or(0) * 1e6));
  if (Number marked = last_marked(text)) return marked;
  const Strings given = numbers_in(plain_notation(question));
  text = afterword.replace(text, R"(\1)");
  if (Number announced = last_announced(text, given)) return announced;
  const auto sentences = sentences_in(text);
  return sentences.empty() ? std::nullopt : value_of_sentence(sentences.back(), given);
}

}  // namespace evalbisect
