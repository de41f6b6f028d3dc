#pragma once

#include <optional>
#include <vector>

#include "model/experiment.h"
#include "store/store.h"
#include "trial/baseline.h"
#include "trial/session.h"

namespace evalbisect {

struct NightlyOptions {
  std::vector<Experiment> cells;
  std::vector<Run> baseline_runs;  // From --baseline. A cell that none of them fits takes the store's.
  double deadline = HUGE_VAL;      // On the clock of now().
  bool fresh = false;              // Do not resume.
  size_t cells_elsewhere = 0;      // In the night's other shards. They have their share of its false alarms.
  std::map<std::string, std::vector<Quarantine>> quarantine;  // By the cell's label.
  Strings unused_quarantine;  // Warnings of entries that fit no cell, for the record of each failure.
  Strings warnings;           // For the record of every run.

  // For `check`, which chooses each cell's baseline itself: by label, and perhaps empty.
  std::string origin = "nightly";
  std::map<std::string, std::vector<Run>> own_baselines;
  bool quick = false;
};

struct NightlyResult {
  std::vector<Run> runs;  // Each cell's last, in the order of the cells. One that never ran has an empty id.
  int launches = 0;       // Made by this call.
};

// The cells of shard `index` (from 1) of `count`. Cells that share a launch stay together.
std::vector<Experiment> select_shard(std::vector<Experiment> cells, size_t index, size_t count);

// Judges every cell against its history, launching again where a result is in doubt. Throws InputError before
// anything is launched. After an interrupt or the deadline it returns what it has, and the same call resumes.
NightlyResult run_nightly(const NightlyOptions& options, Launcher& launcher, const Store& store,
                          const RunReader& reader = {});

// One launch of one cell, for `run`. Without `baseline_runs` it is judged against its history, as in a
// nightly, unless `use_store` is false. Throws InputError.
Run run_once(const Experiment& cell, const std::vector<Run>& baseline_runs, bool use_store,
             Launcher& launcher, const Store& store, std::optional<double> keep_for = {});

}  // namespace evalbisect
