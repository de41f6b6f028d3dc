#include "check/scoring/damage.h"

#include <algorithm>
#include <set>

#include "base/pattern.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

// What a model writes when it picks among the first tokens of its vocabulary, which are single characters.
// Sums and LaTeX have symbols too, but fewer kinds of the rare ones, and words between them.
bool is_symbol_noise(std::string_view text) {
  static const Pattern word("[a-z]{3,}");
  const auto rare = std::ranges::count_if(std::string_view("&;!'\"@~|?%^_`#:"),
                                          [&](char c) { return text.find(c) != std::string_view::npos; });
  if (text.size() < 20 || rare < 5) return false;
  size_t in_words = 0;
  for (const auto& match : word.find_all(text)) in_words += match[0].size();
  const auto ascii = std::ranges::count_if(text, [](char c) { return static_cast<unsigned char>(c) < 0x80; });
  return in_words * 8 < text.size() && ascii * 10 > std::ssize(text) * 9;
}

}  // namespace

bool is_looping(std::string_view text) {
  // A short piece must fill 40 bytes; a whole sentence need only come three times.
  for (size_t period = 1; period <= 400 && 3 * period <= text.size(); ++period) {
    const size_t span = std::max<size_t>(40, 3 * period);
    if (span > text.size()) break;
    const std::string_view tail = text.substr(text.size() - span);
    if (tail.substr(period) == tail.substr(0, span - period)) return true;
  }
  return false;
}

bool has_stray_characters(std::string_view text) {
  text = text.substr(0, kBytesExamined);
  if (is_symbol_noise(text)) return true;
  size_t characters = 0;
  size_t broken = 0;
  std::set<char32_t> scripts;
  for (; !text.empty(); ++characters) {
    const char32_t c = take_character(text);
    broken += c == kReplacementCharacter || (c < ' ' && c != '\n' && c != '\t' && c != '\r') ? 1 : 0;
    if (c >= 0x400 && c < 0x1E00) scripts.insert(c >> 8);                     // Cyrillic, Arabic, Thai...
    if (c >= 0x3040 && c < 0xD7B0) scripts.insert(c < 0xAC00 ? 0x30 : 0xAC);  // Chinese and Japanese; Korean.
  }
  return broken * 20 > characters || scripts.size() >= 3;
}

bool has_undecoded_tokens(std::string_view text) {
  // Maltese has Ġ and Ċ as capitals, which stand after a blank and never in a row of words.
  static const Pattern marks(
      R"([^\s(]Ġ\S*[ĠĊ]|[^\s(]Ċ\S*[ĠĊ]|▁[^\s▁|｜]+ ?▁[^\s▁|｜]+ ?▁|<0x[0-9A-F]{2}>|(?:<unk> ?|<pad> ?){3}|(?:Ġ\w+ ){3})");
  return marks.found_in(text.substr(0, kBytesExamined));
}

}  // namespace evalbisect
