#include "check/scoring/stated_answer.h"

#include "base/pattern.h"
#include "base/unicode.h"
#include "check/scoring/final_number.h"

namespace evalbisect {
namespace {

std::optional<std::string> last_capture(const Pattern& pattern, std::string_view text) {
  const auto matches = pattern.find_all(text);
  return matches.empty() ? std::nullopt : std::optional(std::string(matches.back().at(1)));
}

std::optional<std::string> inside_last_box(std::string_view text) {
  constexpr std::string_view kOpening = "\\boxed{";
  const size_t box = text.rfind(kOpening);
  if (box == std::string_view::npos) return std::nullopt;
  text.remove_prefix(box + kOpening.size());
  int depth = 1;
  for (size_t at = 0; at < text.size(); ++at) {
    depth += text[at] == '{' ? 1 : text[at] == '}' ? -1 : 0;
    if (depth == 0) return std::string(text.substr(0, at));
  }
  return std::nullopt;
}

std::optional<std::string> after_last_label(std::string_view reply) {
  static const Pattern label(R"((?i)Answer[*_]{0,2}\s*:[*_]{0,2}\s*([^\n]+))");
  return last_capture(label, reply);
}

}  // namespace

std::optional<std::string> chosen_letter(std::string_view reply) {
  static const Pattern announced(R"(The final answer is (.+)\n?$)");
  static const Pattern capital(R"(\b([A-Z])\b)");
  static const Pattern labelled(R"((?i)Answer[*_]{0,2}\s*:[\s*_]{0,2}\s*([A-Z])(?:[^A-Z0-9]|$))");
  static const Pattern in_brackets(R"((?i:answer(?: is|[*_]*:))[\s*_:$]*[(\[]?([A-Z])\b)");
  static const Pattern opening(R"(^[\s*]*\(?([A-Z])(?:[).:*]|[ \t]*(?:\n|$)))");
  auto stated = last_capture(announced, reply);
  if (!stated) stated = inside_last_box(reply);
  if (stated && trim(*stated).size() == 1) return upper(trim(*stated));
  auto letter = stated ? last_capture(capital, *stated) : std::nullopt;
  for (const Pattern* pattern : {&labelled, &in_brackets, &opening}) {
    if (!letter) letter = last_capture(*pattern, reply);
  }
  return letter ? std::optional(upper(*letter)) : std::nullopt;
}

std::optional<std::string> boxed_answer(std::string_view reply) {
  const auto boxed = inside_last_box(reply);
  return boxed ? boxed : after_last_label(reply);
}

std::string plain_math(std::string_view answer) {
  static const Pattern wrapped(R"(\\(?:text|textbf|mathbf|mathrm)\{([^{}]*)\})");
  static const Pattern decoration(R"([\s$*]|\\[,!; ()]|\\left|\\right|\^\{?\\circ\}?|°|\\?%|\.\s*$)");
  static const Pattern grouped(R"(^-?\d{1,3}(?:,\d{3})+$)");
  static const Pattern number(R"(^-?\d+(?:\.\d+)?$)");
  std::string text = replace_all(decoration.replace(wrapped.replace(answer, "\\1"), ""), "\\dfrac", "\\frac");
  if (grouped.found_in(text)) std::erase(text, ',');
  return number.found_in(text) ? canonical_number(text) : text;
}

std::optional<std::string> stated_text(std::string_view reply) {
  constexpr std::string_view kEndOfThought = "</think>";
  if (const size_t end = reply.rfind(kEndOfThought); end != std::string_view::npos)
    reply.remove_prefix(end + kEndOfThought.size());
  reply = trim(reply);
  if (reply.empty()) return std::nullopt;
  return after_last_label(reply).value_or(std::string(reply.substr(0, reply.find('\n'))));
}

std::string plain_text(std::string_view answer) {
  static const Pattern spaces(R"(\s+)");
  static const Pattern around(R"(^[\s"'`*]+|[\s"'`*.]+$)");
  const std::string bare = around.replace(answer, "");
  return fold_case(spaces.replace(bare.empty() ? trim(answer) : bare, " "));
}

}  // namespace evalbisect
