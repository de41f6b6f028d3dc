#include "workspace/locks.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <vector>

#include "base/error.h"
#include "base/interrupt.h"

namespace evalbisect {

void throw_if_stopped(const std::stop_token& stop) {
  throw_if_interrupted();
  if (stop.stop_requested()) throw Interrupted();
}

Fd wait_for_lock(const fs::path& path, const std::stop_token& stop) {
  for (double pause = 0.001;; pause = std::min(pause * 2, 0.05)) {
    if (Fd lock = try_lock(path)) return lock;
    throw_if_stopped(stop);
    pause_for(pause);
  }
}

Fd try_shared_lock(const fs::path& path) {
  Fd lock = open_file(path, O_RDWR | O_CREAT);
  if (flock(lock.get(), LOCK_SH | LOCK_NB) == 0) return lock;
  return {};
}

void share_lock(const Fd& lock) {
  if (flock(lock.get(), LOCK_SH) != 0) throw_errno("cannot share a lock");
}

void touch(const fs::path& path) {
  if (utimensat(AT_FDCWD, path.c_str(), nullptr, 0) != 0) throw_errno("cannot touch " + path.string());
}

void evict_oldest(const fs::path& folder, size_t keep, const std::function<bool(const fs::path&)>& busy) {
  std::vector<std::pair<fs::file_time_type, fs::path>> entries;
  std::error_code ignored;  // Eviction only saves space; what resists it now is tried again next time.
  for (const auto& entry : fs::directory_iterator(folder)) {
    entries.emplace_back(entry.last_write_time(ignored), entry.path());
  }
  std::ranges::sort(entries, std::greater{});
  for (size_t i = keep; i < entries.size(); ++i) {
    if (!busy || !busy(entries[i].second)) fs::remove_all(entries[i].second, ignored);
  }
}

}  // namespace evalbisect
