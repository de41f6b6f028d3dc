#include "base/pattern.h"

#include <re2/re2.h>

namespace evalbisect {

Pattern::Pattern(const std::string& expression, const Position& where)
    : compiled_(std::make_shared<const RE2>(expression, RE2::Quiet)) {
  if (!compiled_->ok()) throw InputError(where, "bad regular expression: " + compiled_->error());
}

bool Pattern::found_in(std::string_view text) const {
  return compiled_->Match({text.data(), text.size()}, 0, text.size(), RE2::UNANCHORED, nullptr, 0);
}

std::optional<std::vector<std::string_view>> Pattern::find(std::string_view text, size_t from) const {
  const int count = compiled_->NumberOfCapturingGroups() + 1;
  std::vector<re2::StringPiece> pieces(count);
  if (!compiled_->Match({text.data(), text.size()}, from, text.size(), RE2::UNANCHORED, pieces.data(),
                        count)) {
    return std::nullopt;
  }
  std::vector<std::string_view> groups;
  groups.reserve(count);
  for (const re2::StringPiece& piece : pieces) groups.emplace_back(piece.data(), piece.size());
  return groups;
}

std::optional<std::string_view> Pattern::find_last(std::string_view text) const {
  std::optional<std::string_view> last;
  re2::StringPiece piece;
  for (size_t from = 0; from <= text.size() && compiled_->Match({text.data(), text.size()}, from, text.size(),
                                                                RE2::UNANCHORED, &piece, 1);) {
    last.emplace(piece.data(), piece.size());
    from = piece.data() - text.data() + std::max<size_t>(piece.size(), 1);
  }
  return last;
}

std::vector<std::vector<std::string_view>> Pattern::find_all(std::string_view text) const {
  std::vector<std::vector<std::string_view>> matches;
  for (size_t from = 0; from < text.size();) {
    auto match = find(text, from);
    if (!match) break;
    from = match->at(0).data() - text.data() + std::max<size_t>(match->at(0).size(), 1);
    matches.push_back(std::move(*match));
  }
  return matches;
}

std::string Pattern::replace(std::string_view text, const char* rewrite) const {
  std::string result(text);
  RE2::GlobalReplace(&result, *compiled_, rewrite);
  return result;
}

bool glob_matches(std::string_view glob, std::string_view path) {
  // reached[i]: the part of the glob read so far matches the first i bytes of the path.
  std::vector<char> reached(path.size() + 1, 0);
  reached[0] = 1;
  while (!glob.empty()) {
    const size_t length = glob.starts_with("**/") ? 3 : glob.starts_with("**") ? 2 : 1;
    std::vector<char> next(reached.size(), 0);
    bool earlier = false;
    for (size_t i = 0; i <= path.size(); ++i) {
      const bool after_slash = i > 0 && path[i - 1] == '/';
      bool match = false;
      if (length > 1) {
        match = reached[i] != 0 || (earlier && (length == 2 || after_slash));
      } else if (glob[0] == '*') {
        match = reached[i] != 0 || (i > 0 && next[i - 1] != 0 && !after_slash);
      } else {
        match = i > 0 && reached[i - 1] != 0 && (glob[0] == '?' ? !after_slash : glob[0] == path[i - 1]);
      }
      next[i] = static_cast<char>(match);
      earlier = earlier || reached[i] != 0;
    }
    reached = std::move(next);
    glob.remove_prefix(length);
  }
  return reached.back() != 0;
}

}  // namespace evalbisect
