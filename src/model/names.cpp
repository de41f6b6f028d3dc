#include "model/names.h"

#include <algorithm>
#include <cstring>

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
  uint64_t bits = 0;  // Eight bytes at a time, since every line of a log is asked.
  for (uint64_t word = 0; text.size() >= sizeof word; text.remove_prefix(sizeof word)) {
    std::memcpy(&word, text.data(), sizeof word);
    bits |= word;
  }
  for (const char c : text) bits |= static_cast<unsigned char>(c);
  return (bits & 0x8080808080808080) == 0;
}

std::string plain_spaces(std::string_view text) {
  if (is_ascii(text)) return std::string(text);
  std::string plain;
  size_t copied = 0;
  for (std::string_view rest = text; !rest.empty();) {
    const size_t at = text.size() - rest.size();
    const char32_t character = take_character(rest);
    if (character < 0x80 || (!is_other_space(character) && !has_no_width(character))) continue;
    plain.append(text.substr(copied, at - copied)).append(is_other_space(character) ? " " : "");
    copied = text.size() - rest.size();
  }
  plain.append(text.substr(copied));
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

std::string variable_prefix(const std::string& name) {
  return upper(replace_all(replace_all(name, "-", "_"), ".", "_")) + "_";
}

}  // namespace evalbisect
