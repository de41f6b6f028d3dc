#include "base/unicode.h"

#include <algorithm>
#include <array>

#include "base/text.h"

namespace evalbisect {
namespace {

bool is_utf8(std::string_view text) {
  while (!text.empty()) {
    if (static_cast<unsigned char>(text[0]) < 0x80) {
      text.remove_prefix(1);
      continue;
    }
    const size_t before = text.size();
    if (take_character(text) == kReplacementCharacter && before - text.size() == 1) return false;
  }
  return true;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    const auto first = static_cast<unsigned char>(bytes[at]);
    const auto second = static_cast<unsigned char>(bytes[at + 1]);
    return big_endian ? first << 8 | second : second << 8 | first;
  };
  std::string text;
  for (size_t at = 0; at + 1 < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if (character >> 10 == 0x36 && at + 3 < bytes.size() && unit(at + 2) >> 10 == 0x37) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10 | (unit(at) & 0x3FF));
    }
    append_character(text, character >> 11 == 0x1B ? kReplacementCharacter : character);
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  constexpr std::u16string_view kUpperControls = u"€\uFFFD‚ƒ„…†‡ˆ‰Š‹Œ\uFFFDŽ\uFFFD\uFFFD‘’“”•–—˜™š›œ\uFFFDžŸ";
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    append_character(text, byte >= 0x80 && byte < 0xA0 ? kUpperControls[byte - 0x80] : byte);
  }
  return text;
}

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
  const auto lead = static_cast<unsigned char>(text[0]);
  const size_t length = lead < 0x80   ? 1
                        : lead < 0xC2 ? 0
                        : lead < 0xE0 ? 2
                        : lead < 0xF0 ? 3
                        : lead < 0xF5 ? 4
                                      : 0;
  bool valid = length > 0 && length <= text.size();
  char32_t character = length == 1 ? lead : lead & (0x7FU >> length);
  for (size_t i = 1; valid && i < length; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    valid = byte >> 6 == 2;
    character = character << 6 | (byte & 0x3FU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  valid = valid && character >= kSmallest[length] && character <= 0x10FFFF && character >> 11 != 0x1B;
  text.remove_prefix(valid ? length : 1);
  return valid ? character : kReplacementCharacter;
}

void append_character(std::string& text, char32_t character) {
  const int more = character < 0x80 ? 0 : character < 0x800 ? 1 : character < 0x10000 ? 2 : 3;
  constexpr std::array<char32_t, 4> kLead{0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(kLead[more] | character >> (6 * more));
  for (int i = more - 1; i >= 0; --i) text += static_cast<char>(0x80 | (character >> (6 * i) & 0x3F));
}

std::string decode_text(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    bytes = from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xFE');
  } else if (bytes.starts_with("\xEF\xBB\xBF")) {
    bytes.erase(0, 3);
  } else if (!is_utf8(bytes)) {
    bytes = from_windows_1252(bytes);
  }
  if (contains(bytes, "\r")) bytes = replace_all(replace_all(bytes, "\r\n", "\n"), "\r", "\n");
  return bytes;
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

size_t text_width(std::string_view text) {
  return std::ranges::count_if(text, [](char c) { return static_cast<unsigned char>(c) >> 6 != 2; });
}

}  // namespace evalbisect
