#include "recipe/flags.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr std::string_view kBlank = " \t\r\n";
constexpr int64_t kMostSequenceWords = 10'000;

// The length of the bracketed text that starts `text`. If it never closes, it ends at the first blank, and
// the check of JSON arguments reports it.
size_t bracketed_length(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      at += c == '\\' ? 1 : 0;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if ((c == '}' || c == ']') && --depth == 0) {
      return at + 1;
    }
  }
  return std::min(text.size(), text.find_first_of(kBlank));
}

void take_quoted(std::string_view& text, std::string& word, const Node& source) {
  const char quote = text[0];
  for (size_t at = 1; at < text.size(); ++at) {
    if (text[at] == quote) {
      text.remove_prefix(at + 1);
      return;
    }
    if (quote == '"' && text[at] == '\\' && at + 1 < text.size() && contains("\"\\", text.substr(at + 1, 1)))
      ++at;
    word += text[at];
  }
  source.fail("a quote is never closed: " + one_line(text, 60));
}

std::string take_word(std::string_view& text, const Node& source) {
  std::string word;
  bool at_start = true;  // Of the word, of a value after "=", or right after a quoted piece.
  bool was_quoted = false;
  while (!text.empty() && !contains(kBlank, text.substr(0, 1)) && !text.starts_with(kNoBreakSpace)) {
    if (at_start && (text[0] == '\'' || text[0] == '"')) {
      take_quoted(text, word, source);
      was_quoted = true;
      continue;
    }
    if (was_quoted && at_start && text.starts_with("\\'")) {  // A shell's way to put ' inside '...'.
      word += '\'';
      text.remove_prefix(2);
      continue;
    }
    const bool bracket = (at_start && (text[0] == '{' || text[0] == '[')) || text.starts_with("${");
    const size_t length = bracket ? bracketed_length(text) : 1;
    word += text.substr(0, length);
    at_start = text[0] == '=';
    text.remove_prefix(length);
  }
  return word;
}

// Takes "$(seq A B)" from the start of `text`, if it is there.
bool take_sequence(std::string_view& text, std::vector<Node>& words, const Node& source) {
  static const Pattern sequence(R"(^\$\(seq +(\d{1,9}) +(\d{1,9})\)(?:\s|$))");
  const auto match = text.starts_with('$') ? sequence.find(text) : std::nullopt;
  if (!match) return false;
  const int64_t first = *parse_int(match->at(1));
  const int64_t last = *parse_int(match->at(2));
  if (last - first + std::ssize(words) > kMostSequenceWords)
    source.fail(std::string(trim(match->at(0))) + " makes more than " + std::to_string(kMostSequenceWords) +
                " arguments");
  for (int64_t n = first; n <= last; ++n) words.push_back(Node::scalar(std::to_string(n), source.where));
  text.remove_prefix(match->at(0).size());
  return true;
}

}  // namespace

std::vector<Node> split_flags(const Node& flags) {
  std::vector<Node> words;
  if (flags.is_map()) flags.fail("'" + flags.key + "' must be a string or a list of arguments");
  if (!flags.is_scalar()) {
    for (const Node& item : flags.items()) {
      if (!item.is_scalar())
        item.fail("each argument must be a single value; put quotes around JSON, as in '{\"a\": 1}'");
      words.push_back(item);
    }
    return words;
  }
  for (std::string_view rest = trim_pasted(flags.text); !rest.empty(); rest = trim_pasted(rest)) {
    if (take_sequence(rest, words, flags)) continue;
    std::string word = take_word(rest, flags);
    if (word != "\\")
      words.push_back(Node::scalar(std::move(word), flags.where));  // Not a pasted line break.
  }
  return words;
}

}  // namespace evalbisect
