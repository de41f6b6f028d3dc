#include "base/mainline.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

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
  if (repository_.is_shallow())
    return {-1, "not in this shallow clone", repository_.fetch_command({"--unshallow"})};
  return {-1, "not in the repository", repository_.fetch_command({"--all"})};
}

Mainline::Place Mainline::place_fork(std::string_view head, std::string_view pull_request) const {
  Place itself = place(head);
  if (itself.position >= 0 || !is_commit_hash(head)) return itself;
  const auto commit = repository_.find(std::string(head));
  if (!commit) {
    if (repository_.is_shallow() || itself.remedy.empty()) return itself;
    // No branch need lead to a head. By its hash it comes even after a force-push.
    const std::string remote = branch_.starts_with("upstream/") ? "upstream" : "origin";
    if (head.size() == 40) {
      itself.remedy = repository_.fetch_command({remote, std::string(head)});
    } else if (parse_int(pull_request)) {
      itself.remedy = repository_.fetch_command({remote, fmt::format("pull/{}/head", pull_request)});
    }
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
  if (!repository_.is_shallow()) return {-1, "unrelated to " + branch_};
  return {-1, fmt::format("unrelated to {} in this shallow clone", branch_),
          repository_.fetch_command({"--unshallow"})};
}

}  // namespace evalbisect
