#include "history/mainline.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"

namespace evalbisect {
namespace {

// The first 16 digits as a number, a shorter hash padded with zeros.
uint64_t hash_prefix(std::string_view hash) {
  hash = hash.substr(0, 16);
  uint64_t value = 0;
  std::from_chars(hash.data(), hash.data() + hash.size(), value, 16);
  return value << (4 * (16 - hash.size()));
}

std::string default_branch(const Repository& repository) {
  std::string chosen;
  std::string tip;
  for (const char* name : {"upstream/main", "upstream/master", "origin/HEAD", "origin/main", "main",
                           "origin/master", "master"}) {
    const auto commit = repository.find(name);
    if (!commit || *commit == tip || (!tip.empty() && !repository.is_ancestor(tip, *commit))) continue;
    chosen = name;
    tip = *commit;
  }
  return chosen.empty() ? "HEAD" : chosen;
}

}  // namespace

Mainline::Mainline(const Repository& repository, const std::string& branch)
    : repository_(repository), branch_(branch.empty() ? default_branch(repository) : branch) {
  repository.walk_first_parents(repository.resolve(branch_), [&](const std::string& commit) {
    commits_.push_back(commit);
    return true;
  });
  std::ranges::reverse(commits_);
  by_hash_.reserve(commits_.size());
  for (const std::string& commit : commits_) by_hash_.emplace_back(hash_prefix(commit), by_hash_.size());
  std::ranges::sort(by_hash_);
}

Mainline::Place Mainline::place(std::string_view hash) const {
  if (!is_commit_hash(hash)) return {-1, "not the hash of a commit"};
  int found = -1;
  for (auto entry = std::ranges::lower_bound(by_hash_, std::pair(hash_prefix(hash), 0));
       entry != by_hash_.end() && commits_[entry->second].starts_with(hash.substr(0, 16)); ++entry) {
    if (!commits_[entry->second].starts_with(hash)) continue;
    if (found >= 0) return {-1, "ambiguous: more digits of the hash are needed"};
    found = entry->second;
  }
  if (found >= 0) return {found, ""};
  if (repository_.find(std::string(hash))) {
    return {-1, fmt::format("not in the first-parent history of {}: --branch names another", branch_)};
  }
  return {-1, repository_.is_shallow() ? "not in this shallow clone: run `git fetch --unshallow`"
                                       : "not in the repository: run `git fetch`"};
}

Mainline::Place Mainline::place_fork(std::string_view head) const {
  Place itself = place(head);
  if (itself.position >= 0 || !is_commit_hash(head)) return itself;
  const auto commit = repository_.find(std::string(head));
  if (!commit) {
    if (!repository_.is_shallow()) itself.why += ", for a pull request with `origin pull/NUMBER/head`";
    return itself;
  }
  auto fork = repository_.merge_base(commits_.back(), *commit);
  if (fork && place(*fork).position < 0) {
    // The branch has since merged `head`, or part of it. Ask the last commit before that merge.
    const auto merge = std::ranges::partition_point(
        commits_, [&](const std::string& other) { return !repository_.is_ancestor(*fork, other); });
    fork = merge == commits_.begin() ? std::nullopt : repository_.merge_base(*(merge - 1), *commit);
  }
  if (fork) return place(*fork);
  return {-1, fmt::format("unrelated to {}{}", branch_,
                          repository_.is_shallow() ? " here: run `git fetch --unshallow`" : "")};
}

}  // namespace evalbisect
