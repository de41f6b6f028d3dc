#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/files.h"
#include "base/text.h"

struct git_repository;
struct git_odb;

namespace evalbisect {

// Read-only access to a git repository through libgit2, for one thread at a time. Commits are full hashes, as
// resolve() returns them. In a shallow clone, history simply ends where it was cut. A commit that the
// repository lacks throws InputError.
class Repository {
 public:
  // Opens the working tree, linked worktree or bare repository at or above `dir`. Throws InputError.
  explicit Repository(const fs::path& dir);

  const fs::path& dir() const { return dir_; }  // The top of the working tree, or the bare repository.
  bool is_bisecting() const;                    // Between `git bisect start` and `git bisect reset`.
  bool is_shallow() const { return !cut_.empty(); }

  // The commit that a branch, tag, short hash or expression such as HEAD~3 names. Throws InputError saying
  // whether it is unknown or ambiguous; find() gives nothing instead.
  std::string resolve(const std::string& revision) const;
  std::optional<std::string> find(const std::string& revision) const;

  // Visits `tip`, its first parent, and so on, until `visit` returns false or history ends.
  void walk_first_parents(const std::string& tip, const std::function<bool(const std::string&)>& visit) const;

  // The first-parent history of `newest` that `oldest` lacks, oldest first, as `git rev-list --first-parent
  // --reverse oldest..newest` lists it. If `oldest` was merged in from a side branch, the list starts after
  // the point where that branch left. Throws InputError unless `oldest` is `newest` or an ancestor of it.
  Strings first_parent_range(const std::string& oldest, const std::string& newest) const;

  Strings parents(const std::string& commit) const;
  std::string subject(const std::string& commit) const;
  std::string message(const std::string& commit) const;

  bool says_it_reverts(const std::string& later, const std::string& commit) const;

  // The nearest tag at or before a commit that starts with "v" and a digit; empty if there is none.
  std::string last_release_tag(const std::string& commit) const;

  std::optional<std::string> merge_base(const std::string& one, const std::string& other) const;
  bool is_ancestor(const std::string& ancestor, const std::string& commit) const;  // True if they are equal.

  // The name of a branch that holds a commit which no main branch does. Empty for a commit on main or master,
  // here or on a remote, and where the clone cannot tell.
  std::string side_branch(const std::string& commit) const;

  // What a commit changed against its first parent. Both are empty where the clone lacks the parent or the
  // contents. The lines are the added and removed ones, cut at about `limit` bytes.
  Strings changed_paths(const std::string& commit) const;
  std::string changed_lines(const std::string& commit, size_t limit) const;

  Strings changed_paths(const std::string& from, const std::string& to) const;

  std::optional<std::string> submodule_commit(const std::string& commit, const std::string& path) const;
  std::optional<std::string> file_at(const std::string& commit, const std::string& path) const;
  int64_t commit_time(const std::string& commit) const;

  std::string remote_url(const std::string& name) const;  // May hold a password. Empty if there is none.

  // For the user's shell, in whatever folder it is.
  std::string fetch_command(const Strings& arguments) const;

 private:
  std::optional<std::string> shallow_merge_base(const std::string& one, const std::string& other) const;
  std::string shallow_advice() const;

  std::unique_ptr<git_repository, void (*)(git_repository*)> handle_;
  std::unique_ptr<git_odb, void (*)(git_odb*)> objects_;
  fs::path dir_;
  Strings cut_;  // Sorted: the commits whose parents a shallow clone left out.
};

std::unique_ptr<Repository> try_repository(const fs::path& dir);  // Null if there is none.

// Whether a text could be a commit's hash or the start of one: 4 to 40 lower-case hex digits.
bool is_commit_hash(std::string_view text);

}  // namespace evalbisect
