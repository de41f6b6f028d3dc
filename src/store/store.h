#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "base/text.h"
#include "model/run.h"

namespace evalbisect {

inline constexpr const char* kImportedFile = "imported";  // Marks a run's folder.

// A folder of runs. The folders are the truth, so stores merge by copying; index.sqlite only saves reading
// them all. Any number of threads and processes may share a store. Nothing is created until something is
// written.
class Store {
 public:
  // An empty `root` means EVALBISECT_STORE, else .evalbisect.
  explicit Store(const fs::path& root = {});

  const fs::path& root() const { return root_; }

  // An evalbisect command for a shell, with --store if this store was named.
  std::string command(Strings words) const;

  // A subfolder, created if need be.
  fs::path folder(const std::string& name) const;

  struct Filter {
    std::string name, series, job;  // Empty matches all.
  };

  // Finished runs, oldest first, without `recipe`, `processes` and packages; load_run() has those. A run that
  // cannot be read is reported and left out.
  std::vector<Run> runs(const Filter& filter = {}) const;

  bool holds(const Run& run) const;  // Its folder is in runs/, and `import` did not put it there.

  // By folder, id, a unique start or end of an id, or "latest". Throws InputError.
  Run find_run(const std::string& reference) const;

 private:
  std::string named_;
  fs::path root_;
};

}  // namespace evalbisect
