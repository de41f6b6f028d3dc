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

  // False if the build's whole effect lies outside the tree, where the next build replaces it.
  bool in_place() const { return outputs.files > 0 || !changes.empty(); }
};

// The saved builds of one repository. It is locked while this lives, so that none is evicted while in use.
class BuildCache {
 public:
  explicit BuildCache(fs::path home, const std::stop_token& stop = {});

  std::optional<SavedBuild> load(const std::string& name) const;

  // A build with this key that works in that tree; with an empty `tree`, in any.
  std::optional<SavedBuild> find(const std::string& key, const std::string& tree) const;

  // Leaves in `dir` the outputs of that build, or none.
  void restore(const std::optional<SavedBuild>& build, const fs::path& dir, const Worktree& worktree) const;

  void note_build_started() const;
  SavedBuild save(const BuildIdentity& identity, const std::string& commit, const fs::path& dir,
                  const Worktree& worktree, const std::optional<SavedBuild>& earlier) const;

 private:
  fs::path home_;
  Fd lock_;
};

// How many builds are kept: EVALBISECT_KEEP_BUILDS, else 16, which is more than a search of 256 commits
// makes.
size_t builds_to_keep();

}  // namespace evalbisect
