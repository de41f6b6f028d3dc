#pragma once

#include <string>
#include <string_view>

namespace evalbisect {

inline constexpr char32_t kReplacementCharacter = 0xFFFD;
// Text pasted from a web page has these where it shows spaces.
inline constexpr std::string_view kNoBreakSpace = "\xC2\xA0";

// Also removes no-break spaces.
std::string_view trim_pasted(std::string_view text);

// Removes and returns the first character of a non-empty text. A byte that is not UTF-8 gives U+FFFD.
char32_t take_character(std::string_view& text);
void append_character(std::string& text, char32_t character);

// The bytes of a text file as UTF-8 with "\n" line ends: drops a byte-order mark, reads UTF-16, and takes
// anything else that is not UTF-8 for Windows-1252.
std::string decode_text(std::string bytes);

// Removes terminal escape sequences: colours, cursor movement, titles and Buildkite's time stamps.
std::string strip_escapes(std::string_view text);

// Text from a model, log or commit, made safe to print: valid UTF-8 with no escape sequences, no control
// characters but newline and tab, and nothing that reverses the direction of writing.
std::string printable(std::string_view text);

// printable() on one line of at most `limit` characters.
std::string one_line(std::string_view text, size_t limit = 200);

// For comparing texts of any script without regard to letter case.
std::string fold_case(std::string_view text);

// The number of characters.
size_t text_width(std::string_view text);

}  // namespace evalbisect
