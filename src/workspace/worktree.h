#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/environment.h"
#include "workspace/workspace.h"

namespace evalbisect {

// Every process that writes to a tree carries this variable, set to the tree's path.
inline constexpr const char* kTreeVariable = "EVALBISECT_TREE";

// Unsets the variables by which a calling git, such as a hook or `git bisect run`, names its repository.
EnvironmentChanges without_git_variables();

// A file or submodule of a commit.
struct TreeEntry {
  std::string mode, id, path;

  bool is_submodule() const { return mode == "160000"; }
};

// The user's repository, which is only read.
struct SourceRepo {
  fs::path dir;
  fs::path git_dir;  // The one that all its worktrees share.

  // Throws InputError.
  static SourceRepo open(const fs::path& dir);

  // One of our own in `dir`, whose HEAD is an empty commit. It is made if need be.
  static SourceRepo blank(const fs::path& dir);

  std::string resolve(const std::string& revision) const;  // Throws InputError.

  std::vector<TreeEntry> entries(const std::string& commit) const;

  // The same for every clone of one project: its first commit, or else where it came from.
  std::string identity() const;

  // The diff that takes a commit's changes out of a later one. Nothing if it does not apply there.
  std::optional<std::string> revert_patch(const std::string& commit, const std::string& at) const;

  // As the function of that name in workspace.h. A clone goes under `clones`.
  fs::path submodule_history(const std::string& commit, const std::string& path, const Strings& wanted,
                             const fs::path& clones) const;

  bool has_edits() const;  // To tracked files.

  struct Edits {
    std::string patch;
    Strings new_files, too_large;
  };

  // What its working tree has that HEAD has not, as a diff. New files count too, unless they are ignored,
  // hidden, logs, large or under `store`. Throws InputError if a submodule differs.
  Edits edits(const fs::path& store) const;
};

// A repository of our own that borrows the objects of the user's. `git worktree` would write to theirs.
class Worktree {
 public:
  explicit Worktree(fs::path dir) : dir_(std::move(dir)) {}

  // Makes every tracked file, in submodules too, that of `commit`. Files that stay the same keep their times,
  // and untracked ones are left alone.
  void check_out(const SourceRepo& source, const std::string& commit,
                 const std::map<std::string, SubmoduleCommit>& moved = {});

  // Does nothing if the commit contains the patch already. Throws BuildFailed.
  void apply_patch(const std::string& patch);

  // The relative paths that belong to git: tracked files, and each .git folder.
  std::set<std::string> own_paths() const;

  // The folders of objects, outside the tree, without which git cannot read it or its submodules.
  const Strings& borrowed() const { return borrowed_; }

  // What has been done to tracked files since the checkout and the patch, and the way to do it again.
  std::string changes() const;
  bool redo_changes(const std::string& diff);

 private:
  void check_out_at(const std::string& prefix, const fs::path& source_git_dir, const std::string& url,
                    const std::string& commit);
  void check_out_submodules(const std::string& prefix, const fs::path& source_git_dir, const std::string& url,
                            const std::string& commit);

  fs::path dir_;
  fs::path source_dir_;
  std::map<std::string, SubmoduleCommit> moved_;
  Strings borrowed_;
  Strings prefixes_;  // "" and, for each submodule, its path with a slash.
};

}  // namespace evalbisect
