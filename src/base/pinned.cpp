#include "base/pinned.h"

#include "base/pattern.h"

namespace evalbisect {

std::optional<std::string> read_pin(const Repository& repo, const std::string& commit,
                                    const std::string& patch, const std::string& file,
                                    const std::string& pattern) {
  std::string text;
  bool in_file = false;
  for (const std::string& line : split(patch, '\n')) {
    if (line.starts_with("+++ ")) {
      in_file = trim(line) == "+++ b/" + file;
    } else if (in_file && line.starts_with('+')) {
      text += line.substr(1) + "\n";
    }
  }
  text = replace_all(text + repo.file_at(commit, file).value_or(""), "\r\n", "\n");
  const auto match = Pattern("(?m)" + pattern).find(text);
  return match && match->size() > 1 && !match->at(1).empty() ? std::optional<std::string>(match->at(1))
                                                             : std::nullopt;
}

std::optional<std::string> commit_of_pin(const Repository& repo, const std::string& pin) {
  for (const char* prefix : {"", "refs/tags/v", "refs/remotes/origin/"}) {
    if (auto commit = repo.find(prefix + pin)) return commit;
  }
  return std::nullopt;
}

Strings patched_paths(const std::string& patch) {
  static const Pattern header(R"re((?m)^diff --git "?a/(.+?)"? "?b/(.+?)"?$)re");
  Strings paths;
  for (const auto& match : header.find_all(patch)) paths.insert(paths.end(), match.begin() + 1, match.end());
  return paths;
}

}  // namespace evalbisect
