#pragma once

#include <span>

#include "model/baseline.h"
#include "store/store.h"

namespace evalbisect {

// Throws InputError, naming the settings that differ, unless a run used this protocol.
void require_same_protocol(const Run& run, const ProtocolSettings& protocol);

// A run's answers to a pinned experiment's questions, scored by its metric. Throws InputError if they are
// damaged.
BaselineRun marks_for(const Run& run, const Experiment& experiment);

// How a workflow reads earlier runs. A simulation of many nights keeps them in memory instead.
class RunReader {
 public:
  virtual ~RunReader() = default;

  virtual std::vector<Run> runs(const Store& store) const { return store.runs(); }
  virtual bool has_whole_answers(const Run& run) const;  // Warns if not.
  virtual BaselineRun marks(const Run& run, const Experiment& experiment) const {
    return marks_for(run, experiment);
  }
};

// The marks of several runs, with their fingerprints. Also throws for a run of another protocol, one that did
// not finish its questions, or one that shares no question with the experiment.
Baseline make_baseline(std::span<const Run> runs, const Experiment& experiment, const RunReader& reader = {});

// Gives a failed run the list of what it does not share with the newest of its baseline's runs.
void record_baseline_differences(Run& run, std::span<const Run> baseline);

}  // namespace evalbisect
