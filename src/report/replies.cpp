#include "report/replies.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/secrets.h"
#include "base/text.h"
#include "base/unicode.h"

namespace evalbisect {

std::string describe_answer(const Answer& answer) {
  const std::string verdict = answer.correct ? "right" : describe(answer.loss.value_or(Loss::kWrong));
  return answer.extracted.empty() ? verdict : fmt::format("{} ({})", verdict, one_line(answer.extracted, 30));
}

std::string reply_excerpt(const Reply& reply, size_t limit) {
  // Redacted before it is cut, since half a secret would not be recognised.
  const std::string whole = redact_quoted(printable(
      reply.reasoning.empty() ? reply.text
                              : fmt::format("[reasoning] {}\n[reply] {}", reply.reasoning, reply.text)));
  std::string_view rest = trim(whole);
  if (rest.empty()) return "(empty)";
  const size_t length = text_width(rest);
  if (length <= limit) return std::string(rest);
  std::string excerpt;
  for (size_t i = 0; i < length - limit / 2; ++i) {
    const char32_t character = take_character(rest);
    if (i < limit / 2) append_character(excerpt, character);
  }
  return fmt::format("{} […] {}", excerpt, rest);
}

std::vector<LostReply> telling_replies(std::span<const Answer> answers, std::span<const Answer> earlier,
                                       size_t count) {
  std::map<int, const Answer*> by_row;
  for (const Answer& answer : earlier) by_row[answer.row] = &answer;
  std::vector<std::pair<const Answer*, const Answer*>> lost;
  for (const Answer& answer : answers) {
    if (!answer.correct) lost.emplace_back(&answer, by_row[answer.row]);
  }
  std::ranges::stable_sort(lost, std::greater(), [](const auto& pair) {
    return std::pair(pair.second != nullptr && pair.second->correct,
                     is_damage(pair.first->loss.value_or(Loss::kWrong)));
  });
  std::vector<LostReply> pairs;
  for (const auto& [answer, before] : std::span(lost).first(std::min(count, lost.size())))
    pairs.push_back({*answer, before == nullptr ? std::nullopt : std::optional(*before)});
  return pairs;
}

}  // namespace evalbisect
