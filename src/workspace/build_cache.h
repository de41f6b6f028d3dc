#pragma once

#include <optional>
#include <string>

#include "workspace/build.h"
#include "workspace/outputs.h"

namespace evalbisect {

// One finished build.
struct SavedBuild {
  std::string name;  // Its folder, which begins with the key and the tree.
  std::string script, commit;
  std::string changes;  // To tracked files, as a diff.
  OutputSummary outputs;
  std::string clean_in;  // The process that made it from nothing, if one did.

  bool is_clean_of(const std::string& wanted) const;
};

// The saved builds of one repository. It is locked while this lives, so that none is evicted while in use.
class BuildCache {
 public:
  explicit BuildCache(fs::path home, const std::stop_token& stop = {});

  std::optional<SavedBuild> load(const std::string& name) const;

  // A build with this key that works in that tree; with an empty `tree`, in any. With a `clean_of`, only one
  // that is_clean_of() that commit.
  std::optional<SavedBuild> find(const std::string& key, const std::string& tree,
                                 const std::string& clean_of = "") const;

  // Leaves in `dir` the outputs of that build, or none.
  void restore(const std::optional<SavedBuild>& build, const fs::path& dir, const Worktree& worktree) const;

  SavedBuild save(const BuildIdentity& identity, const std::string& commit, const fs::path& dir,
                  const Worktree& worktree, const std::optional<SavedBuild>& earlier) const;

 private:
  fs::path home_;
  Fd lock_;
};

const std::string& this_process();  // Unique, unlike its pid.

// How many builds are kept: EVALBISECT_KEEP_BUILDS, else 16, which is more than a search of 256 commits
// makes.
size_t builds_to_keep();

}  // namespace evalbisect
