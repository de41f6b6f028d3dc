#include "workflow/bisect/reverts.h"

#include <algorithm>

namespace evalbisect {

const std::optional<std::string>& LineReverts::patch(size_t commit, size_t at) {
  const auto [known, is_new] = patches_.try_emplace({commit, at});
  if (is_new && repo_ != nullptr)
    known->second = launcher_.revert_patch({repo_->dir(), line_.points[at].name}, line_.points[commit].name);
  return known->second;
}

std::optional<size_t> LineReverts::undone_at(size_t commit) {
  constexpr int kMostPatchesTried = 50;
  const auto [known, is_new] = undone_.try_emplace(commit);
  if (!is_new || repo_ == nullptr) return known->second;
  const SearchPoint& own = line_.points[commit];
  const Strings paths = repo_->changed_paths(own.name);
  int tried = patch(commit, commit) ? 0 : kMostPatchesTried;
  for (size_t later = commit + 1; later <= line_.last() && !known->second; ++later) {
    const SearchPoint& other = line_.points[later];
    const auto rewrites = [&] {
      const Strings changed = repo_->changed_paths(other.name);
      return std::ranges::find_first_of(changed, paths) != changed.end() && ++tried > 0 &&
             !patch(commit, later);
    };
    if (repo_->says_it_reverts(other.name, own.name) || (tried < kMostPatchesTried && rewrites()))
      known->second = later;
  }
  return known->second;
}

}  // namespace evalbisect
