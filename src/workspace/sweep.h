#pragma once

#include <functional>

#include "base/files.h"

namespace evalbisect {

// Whether prepare_checkout() made this folder for a repository, and whether claim_jit_cache() made it.
bool is_workspace_home(const fs::path& folder);
bool is_jit_cache(const fs::path& folder);

// Hands `discard` each checkout, saved build, build log and JIT cache that nobody is using and that was last
// used before `cutoff`. Nothing can take it into use until `discard` returns. With `dry_run`, the workspace's
// own records stay as they are.
void sweep_workspace(const fs::path& root, fs::file_time_type cutoff, bool dry_run,
                     const std::function<void(const char* kind, const fs::path&)>& discard);

}  // namespace evalbisect
