#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace re2 {
class RE2;
}

namespace evalbisect {

// A regular expression in RE2's syntax, which runs in time linear in the text. Cheap to copy.
class Pattern {
 public:
  // Throws InputError naming `where`.
  explicit Pattern(const std::string& expression, const Position& where = {});

  bool found_in(std::string_view text) const;

  // The first match at or after `from`: the whole match, then each group. The views point into `text`.
  std::optional<std::vector<std::string_view>> find(std::string_view text, size_t from = 0) const;

  // The last of the leftmost, non-overlapping matches.
  std::optional<std::string_view> find_last(std::string_view text) const;

  // Every one of them, each as find() gives it.
  std::vector<std::vector<std::string_view>> find_all(std::string_view text) const;

  // Replaces each match. In `rewrite`, \1 stands for the first group.
  std::string replace(std::string_view text, const char* rewrite) const;

 private:
  std::shared_ptr<const re2::RE2> compiled_;
};

// Whether a path or name matches a glob: `*` and `?` stay within one folder, `**` crosses folders.
bool glob_matches(std::string_view glob, std::string_view path);

}  // namespace evalbisect
