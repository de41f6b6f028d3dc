#include "history/names.h"

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

bool is_other_space(char32_t c) {
  return c == 0xA0 || (c >= 0x2000 && c <= 0x200A) || c == 0x202F || c == 0x205F || c == 0x3000;
}

// A soft hyphen, a zero-width space, the marks of writing direction, a word joiner or a byte-order mark.
bool has_no_width(char32_t c) {
  return c == 0xAD || c == 0x200B || c == 0x200E || c == 0x200F || (c >= 0x202A && c <= 0x202E) ||
         c == 0x2060 || (c >= 0x2066 && c <= 0x2069) || c == 0xFEFF;
}

}  // namespace

bool is_ascii(std::string_view text) {
  unsigned char bits = 0;  // With no early exit, the compiler vectorises the loop.
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return bits < 0x80;
}

std::string plain_spaces(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  std::string plain;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (!has_no_width(character)) append_character(plain, is_other_space(character) ? U' ' : character);
  }
  return plain;
}

std::string plain_name(std::string_view name) {
  std::string plain = contains(name, "\x1b") ? plain_spaces(strip_escapes(name)) : plain_spaces(name);
  std::ranges::replace_if(plain, [](char c) { return static_cast<unsigned char>(c) < ' '; }, ' ');
  plain.erase(plain.find_last_not_of(' ') + 1);
  plain.erase(0, plain.find_first_not_of(' '));
  return plain;
}

bool names_gsm8k(std::string_view name) { return contains(lower(name), "gsm8k"); }

}  // namespace evalbisect
