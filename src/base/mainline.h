#pragma once

#include <string>
#include <vector>

#include "base/git.h"

namespace evalbisect {

// The first-parent history of the branch that CI results are ordered along.
class Mainline {
 public:
  // With no `branch`: main or master, local or remote, whichever is furthest ahead; failing those, HEAD.
  // Throws InputError.
  explicit Mainline(const Repository& repository, const std::string& branch = "");

  const std::string& branch() const { return branch_; }
  const Strings& commits() const { return commits_; }  // Oldest first.

  struct Place {
    int position = -1;  // In commits(); -1 if it has none, and then the rest is as in UnplacedBase.
    std::string why, remedy;
  };

  // Of a full or short hash.
  Place place(std::string_view hash) const;

  // Of the commit that `head` was built on: itself if it is on the branch, else where it left the branch or
  // last merged it in. That holds even once `head` has been merged.
  Place place_fork(std::string_view head, std::string_view pull_request = {}) const;

 private:
  const Repository& repository_;
  std::string branch_;
  Strings commits_;
  std::vector<std::pair<uint64_t, int>> by_hash_;  // Sorted: each hash's first 16 digits, and its position.
};

}  // namespace evalbisect
