#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace evalbisect {

using Strings = std::vector<std::string>;

inline bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

std::string_view trim(std::string_view text);
std::string lower(std::string_view text);  // ASCII only.
std::string upper(std::string_view text);  // ASCII only.
Strings split(std::string_view text, char separator);
std::string join(const Strings& parts, std::string_view separator);
std::string replace_all(std::string_view text, std::string_view from, std::string_view to);

// The number of the line that holds this byte, from 1.
int line_at(std::string_view text, size_t offset);

// The whole text as a finite number, or nothing.
std::optional<int64_t> parse_int(std::string_view text);
std::optional<double> parse_double(std::string_view text);

// "1 launch", "3 launches". The plural defaults to the noun with an "s".
std::string count_of(size_t count, std::string_view noun, std::string_view plural = {});

// "0.4 s", "12 s", "3 min 20 s", "2 h 5 min".
std::string format_duration(double seconds);

// The candidate that `word` is most likely a slip for, if any is close.
std::optional<std::string> nearest(std::string_view word, const Strings& candidates);

// "; did you mean 'x'?" or, with nothing close, "; the choices are a, b".
std::string suggest(std::string_view word, const Strings& candidates);

// One word for a POSIX shell, and a whole command.
std::string shell_quote(std::string_view word);
std::string shell_join(const Strings& words);

}  // namespace evalbisect
