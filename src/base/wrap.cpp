#include "base/wrap.h"

#include "base/unicode.h"

namespace evalbisect {

Strings wrap_words(std::string_view text, size_t width) {
  if (text_width(text) <= width) return {std::string(text)};
  Strings lines(1);
  for (const std::string& word : split(text, ' ')) {
    if (word.empty()) continue;
    if (!lines.back().empty() && text_width(lines.back()) + 1 + text_width(word) > width)
      lines.emplace_back();
    lines.back() += (lines.back().empty() ? "" : " ") + word;
  }
  return lines;
}

}  // namespace evalbisect
