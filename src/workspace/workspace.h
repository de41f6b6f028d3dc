#pragma once

// Checks out and builds commits in trees of our own. The user's repository is only read.
//
//   ROOT/REPO/trees/N/src   a checkout, and the incremental build tree inside it
//   ROOT/REPO/builds/       a copy of what each recent build left in its tree
//   ROOT/REPO/logs/         the builds' output
//   ROOT/jit/               a JIT cache for each recent commit and build
//
// Nothing that is found in a tree is trusted. Before each use it is reset to a commit plus the saved outputs
// of one finished build, so a killed build or a server that writes there cannot reach the next probe.
// Every function is safe to call from several threads and processes at once.

#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "base/environment.h"
#include "base/text.h"
#include "runner/supervision/supervised.h"

namespace evalbisect {

// Another commit for a submodule than its parent records.
struct SubmoduleCommit {
  std::string commit, patch;
};

struct BuildSpec {
  std::string command;  // A shell script. Empty: no build.
  Strings inputs;       // Globs of the files that the outputs depend on. Empty: every commit is built.
  double timeout = 4 * 3600;
  EnvironmentChanges env;
  std::string patch;   // Applied to every commit that does not contain it already.
  bool clean = false;  // Never build on top of another commit's outputs.
  bool fresh = false;  // Nor reuse any, but those that this process made from nothing for this very commit.

  std::map<std::string, SubmoduleCommit> submodules;  // By path.
  std::string name;                                   // Of a dependency; empty for the engine.
  size_t dependencies = 0;                            // Of the launch. Their trees are kept too.

  // A build may install outside its tree, where the next one replaces it. It then runs anew for each commit,
  // and its checkouts are had one at a time. That is so if the caller says it, if the build leaves nothing in
  // its tree, or if its first run changes `stamp_outside`.
  bool installs_elsewhere = false;
  std::function<std::string()> stamp_outside;

  // For a build that is not simply a process of this machine. Builds by different toolchains, such as two
  // images, share no outputs.
  std::function<std::string()> toolchain;
  std::function<std::unique_ptr<Supervised>(ProcessSpec, const fs::path& log)> start;
};

// A folder for JIT caches that no other identity shares. It is not evicted while this lives.
struct JitCache {
  fs::path dir;
  Fd lock;
};

// The tree holds this commit, and no other, while this lives.
struct Checkout {
  fs::path dir;
  std::string commit;
  std::string identity;  // Equal for trees with the same commit and build.
  fs::path jit_cache_dir;
  fs::path build_log;        // Empty unless this call ran the build.
  double build_seconds = 0;  // 0 unless this call ran the build.
  bool builds_in_place = true;
  bool clean = false;  // As `fresh` asks.
  Fd home_lock, installation_lock, tree_lock, jit_lock;
};

// The commit cannot be tested: its build failed or ran out of time, or the patch does not apply.
class BuildFailed : public std::runtime_error {
 public:
  explicit BuildFailed(const std::string& reason, fs::path log = {})
      : std::runtime_error(reason), log_(std::move(log)) {}

  const fs::path& log() const { return log_; }  // Empty if no build ran.

 private:
  fs::path log_;
};

// With an empty `repo` the tree starts empty, for a build that installs a wheel or a package.
//
// Throws InputError for an unknown repository or revision, BuildFailed, and Interrupted on a signal or a stop
// request. Anything else is an infrastructure fault.
Checkout prepare_checkout(const fs::path& workspace_root, const fs::path& repo, const std::string& revision,
                          const BuildSpec& spec, const std::stop_token& stop = {});

// Whether prepare_checkout() would reuse a finished build, given a free tree.
bool is_built(const fs::path& workspace_root, const fs::path& repo, const std::string& revision,
              const BuildSpec& spec);

// Whether a change to this file, or to the submodule at this path, calls for a new build.
bool is_build_input(const BuildSpec& spec, std::string_view path, bool submodule = false);

// A repository with a submodule's history up to a commit: the user's own if that has it, else a clone of
// ours. Throws std::runtime_error.
fs::path submodule_history(const fs::path& workspace_root, const fs::path& repo,
                           const std::string& parent_commit, const std::string& path, const Strings& commits);

// For something that has no checkout, such as an image.
JitCache claim_jit_cache(const fs::path& workspace_root, const std::string& identity);

}  // namespace evalbisect
