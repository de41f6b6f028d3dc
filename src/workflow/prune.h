#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "store/store.h"

namespace evalbisect {

struct Pruned {
  struct Item {
    std::string kind;  // runs, checkouts, builds or other
    fs::path path;
    uintmax_t bytes = 0;
  };

  std::vector<Item> items;
  size_t spared_runs = 0;  // Old enough to go, but still needed.
};

// As sweep_workspace().
using WorkspaceSweep =
    std::function<void(const fs::path& root, fs::file_time_type cutoff, bool dry_run,
                       const std::function<void(const char* kind, const fs::path&)>& discard)>;

// Removes what is older than `age` seconds, but never a baseline, a cell's latest run or latest pass, a
// failure whose triage still stands, imported history, or anything in use.
Pruned prune_store(const Store& store, double age, bool dry_run, const WorkspaceSweep& sweep);

}  // namespace evalbisect
