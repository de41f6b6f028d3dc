#pragma once

#include <optional>
#include <vector>

#include "store/store.h"
#include "trial/cell.h"
#include "trial/source.h"

namespace evalbisect {

struct NightlyOptions {
  std::vector<Cell> cells;
  Target target;
  std::vector<Run> baseline_runs;  // From --baseline. A cell that none of them fits takes the store's.
  std::optional<double> deadline;  // On the clock of now().
  bool fresh = false;              // Do not resume.
};

struct NightlyResult {
  std::vector<Run> runs;  // Each cell's last, in the order of the cells. One that never ran has an empty id.
  int launches = 0;       // Made by this call.
};

// The cells of shard `index` (from 1) of `count`. Cells that share a launch stay together.
std::vector<Cell> select_shard(std::vector<Cell> cells, size_t index, size_t count);

// Judges every cell against its history, launching again where a result is in doubt. Throws InputError before
// anything is launched. After an interrupt or the deadline it returns what it has, and the same call resumes.
NightlyResult run_nightly(const NightlyOptions& options, const Store& store);

}  // namespace evalbisect
