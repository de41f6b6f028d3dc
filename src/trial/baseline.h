#pragma once

#include <span>

#include "model/baseline.h"
#include "model/run.h"

namespace evalbisect {

// Throws InputError, naming the settings that differ, unless a run used this protocol.
void require_same_protocol(const Run& run, const ProtocolSettings& protocol);

// A run's answers to a pinned experiment's questions, scored by its metric. Throws InputError if they are
// damaged.
BaselineRun marks_for(const Run& run, const Experiment& experiment);

// The same for several, with their fingerprints. Also throws for a run of another protocol, one that did not
// finish its questions, or one that shares no question with the experiment.
Baseline make_baseline(std::span<const Run> runs, const Experiment& experiment);

}  // namespace evalbisect
