#pragma once

#include <functional>
#include <stop_token>

#include "base/files.h"

// File locks, which hold between threads as well as processes and vanish with a killed owner.
namespace evalbisect {

// Throws Interrupted after a signal or a stop request.
void throw_if_stopped(const std::stop_token& stop);

// Waits for an exclusive lock. Throws Interrupted.
Fd wait_for_lock(const fs::path& path, const std::stop_token& stop = {});

// Empty if someone holds it exclusively.
Fd try_shared_lock(const fs::path& path);

// Turns an exclusive lock into a shared one. Not atomic: hold a lock that keeps rivals away meanwhile.
void share_lock(const Fd& lock);

// Marks a file or folder as just used.
void touch(const fs::path& path);

// Removes all but the `keep` entries of a folder that were used last, sparing those that are `busy`.
void evict_oldest(const fs::path& folder, size_t keep, const std::function<bool(const fs::path&)>& busy = {});

}  // namespace evalbisect
