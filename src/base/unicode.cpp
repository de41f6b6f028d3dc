#include "base/unicode.h"

#include <unicode/ucnv.h>
#include <unicode/unistr.h>
#include <unicode/ustring.h>
#include <unicode/utf8.h>
#include <algorithm>
#include <array>

#include "base/text.h"

namespace evalbisect {
namespace {

// The length of the escape sequence that `text` starts with.
size_t escape_length(std::string_view text) {
  if (text.size() < 2) return 1;
  if (text[1] == '[') {
    size_t at = 2;
    while (at < text.size() && text[at] >= ' ' && text[at] <= '?') ++at;
    return at < text.size() && text[at] >= '@' && text[at] <= '~' ? at + 1 : at;
  }
  if (text[1] == ']' || text[1] == '_') {
    const size_t end = text.find_first_of("\a\x1b\n", 2);
    if (end != std::string_view::npos && text[end] == '\a') return end + 1;
  }
  return text[1] >= '@' && text[1] <= '_' ? 2 : 1;
}

bool is_hidden_control(char32_t c) {
  return (c < ' ' && c != '\n' && c != '\t') || (c >= 0x7F && c <= 0x9F) || (c >= 0x202A && c <= 0x202E) ||
         (c >= 0x2066 && c <= 0x2069);
}

}  // namespace

std::string_view trim_pasted(std::string_view text) {
  text = trim(text);
  while (text.starts_with(kNoBreakSpace)) text = trim(text.substr(kNoBreakSpace.size()));
  while (text.ends_with(kNoBreakSpace)) text = trim(text.substr(0, text.size() - kNoBreakSpace.size()));
  return text;
}

char32_t take_character(std::string_view& text) {
  size_t size = 0;
  UChar32 character = 0;
  // NOLINTNEXTLINE(bugprone-inc-dec-in-conditions): inside ICU's macro.
  U8_NEXT_OR_FFFD(text, size, text.size(), character);
  text.remove_prefix(size);
  return character;
}

void append_character(std::string& text, char32_t character) {
  std::array<char, U8_MAX_LENGTH> bytes{};
  size_t size = 0;
  U8_APPEND_UNSAFE(bytes, size, character);
  text.append(bytes.data(), size);
}

std::string decode_text(std::string bytes) {
  UErrorCode status = U_ZERO_ERROR;
  const auto size = static_cast<int32_t>(bytes.size());
  int32_t mark = 0;
  const char* charset = ucnv_detectUnicodeSignature(bytes.data(), size, &mark, &status);
  u_strFromUTF8(nullptr, 0, nullptr, bytes.data(), size, &status);
  if (charset != nullptr || status == U_INVALID_CHAR_FOUND) {
    const icu::UnicodeString text(bytes.data() + mark, size - mark,
                                  charset != nullptr ? charset : "windows-1252");
    bytes.clear();
    text.toUTF8String(bytes);
  }
  return contains(bytes, "\r") ? replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n") : std::move(bytes);
}

std::string strip_escapes(std::string_view text) {
  std::string result;
  for (size_t at = text.find('\x1b'); at != std::string_view::npos; at = text.find('\x1b')) {
    result.append(text.substr(0, at));
    text.remove_prefix(at + escape_length(text.substr(at)));
  }
  return result.append(text);
}

std::string printable(std::string_view text) {
  const std::string plain = strip_escapes(text);
  std::string result;
  for (std::string_view rest = plain; !rest.empty();) {
    const char32_t character = take_character(rest);
    if (character == '\r') continue;
    append_character(result, is_hidden_control(character) ? kReplacementCharacter : character);
  }
  return result;
}

std::string one_line(std::string_view text, size_t limit) {
  const std::string plain = printable(text);
  std::string result;
  size_t count = 0;
  for (std::string_view rest = trim(plain); !rest.empty();) {
    const char32_t character = take_character(rest);
    const bool space = character == ' ' || character == '\n' || character == '\t';
    if (space && result.ends_with(' ')) continue;
    if (++count == limit && !rest.empty()) return result + "…";
    append_character(result, space ? U' ' : character);
  }
  return result;
}

std::string fold_case(std::string_view text) {
  std::string folded;
  return icu::UnicodeString::fromUTF8(text).foldCase().toUTF8String(folded);
}

size_t text_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return static_cast<unsigned char>(c) >> 6 != 2; });
}

}  // namespace evalbisect
