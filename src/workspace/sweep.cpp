#include "workspace/sweep.h"

#include "workspace/build_cache.h"
#include "workspace/locks.h"
#include "workspace/trees.h"

namespace evalbisect {

namespace {

bool is_named_by_hash(const fs::path& folder, size_t digits) {
  const std::string name = folder.filename();
  return name.size() == digits && name.find_first_not_of("0123456789abcdef") == std::string::npos &&
         !fs::is_symlink(folder);
}

}  // namespace

bool is_workspace_home(const fs::path& folder) {
  return is_named_by_hash(folder, 12) && fs::exists(folder / "trees/lock") && fs::exists(folder / "locks");
}

bool is_jit_cache(const fs::path& folder) {
  return is_named_by_hash(folder, 16) && fs::is_directory(folder / "cache") && fs::exists(folder / "lock");
}

void sweep_workspace(const fs::path& root, fs::file_time_type cutoff, bool dry_run,
                     const std::function<void(const char* kind, const fs::path&)>& discard) {
  const auto is_old = [&](const fs::path& path) { return last_changed(path) < cutoff; };
  for (const fs::path& home : list_folder(root)) {
    if (!is_workspace_home(home)) continue;
    bool in_use = false;
    {
      const Fd lock = wait_for_lock(home / "trees/lock");
      for (const fs::path& folder : list_folder(home / "trees")) {
        if (!fs::exists(folder / "src") || !fs::exists(folder / "state.json")) continue;
        Tree tree{folder, {}, try_lock(folder / "lock")};
        in_use |= !tree.lock;
        if (!tree.lock || !is_old(folder / "state.json")) continue;
        if (!dry_run) tree.begin_changes();
        discard("checkouts", tree.dir());
      }
    }
    if (in_use) continue;  // A build under way goes on from a saved one, and writes its log.
    const BuildCache locked(home);
    for (const auto& [kind, folder] : {std::pair("builds", "builds"), std::pair("other", "logs")}) {
      for (const fs::path& entry : list_folder(home / folder)) {
        if (is_old(entry) &&
            ((fs::is_directory(entry) && fs::exists(entry / "build.json")) || entry.extension() == ".log"))
          discard(kind, entry);
      }
    }
  }
  if (!fs::exists(root / "jit.lock")) return;
  const Fd lock = wait_for_lock(root / "jit.lock");
  for (const fs::path& cache : list_folder(root / "jit")) {
    if (is_jit_cache(cache) && is_old(cache) && try_lock(cache / "lock")) discard("other", cache);
  }
}

}  // namespace evalbisect
