#pragma once

#include <map>

#include "trial/launcher.h"
#include "workflow/bisect/line.h"

namespace evalbisect {

// What git says of taking one commit of a line out of a later one. Answers are kept.
class LineReverts {
 public:
  // `repo` may be null, as for a line of candidates; nothing can then be reverted.
  LineReverts(const Launcher& launcher, const Repository* repo, const SearchLine& line)
      : launcher_(launcher), repo_(line.over_commits() ? repo : nullptr), line_(line) {}

  const std::optional<std::string>& patch(size_t commit, size_t at);

  // The first later commit that says it reverts this one, or after which its revert no longer applies.
  std::optional<size_t> undone_at(size_t commit);

 private:
  const Launcher& launcher_;
  const Repository* repo_;
  const SearchLine& line_;
  std::map<std::pair<size_t, size_t>, std::optional<std::string>> patches_;
  std::map<size_t, std::optional<size_t>> undone_;
};

}  // namespace evalbisect
