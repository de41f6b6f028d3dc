#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/run.h"
#include "stats/noise.h"
#include "store/baseline_decisions.h"

// Which of a series' runs show what the cell does when it is healthy. Histories are oldest first, and the
// pointers lead into them.
namespace evalbisect {

// Why a run may not start a baseline unless a person accepts it. Empty if it may.
std::string unfit_as_baseline(const Run& run);

// Whether this run lies so far above its baseline that two in a row would start that afresh.
bool is_clear_improvement(const Run& run);

// Whether a run fell short only of a baseline of one run, and by no more than luck may give. The scores
// cannot tell that from a regression, so it takes a person to.
bool may_be_its_baselines_luck(const Run& run);

// Every launch since a person's `accept` or a clear improvement that was not found at fault. Those that were
// launched again count too: they are the low ones, and without them the level would be too high. A `run`
// never displaces what nightlies have set, and a score far above its neighbours is left out.
std::vector<const Run*> sound_runs(std::span<const Run> history,
                                   const std::optional<BaselineDecision>& decision);

// The first of those, up to where they step down or slide, and any that a person accepted.
std::vector<const Run*> level_runs(const std::vector<const Run*>& sound,
                                   const std::optional<BaselineDecision>& decision);

Scatter scatter_of(std::span<const Run* const> sound);

// What a launch says of the noise if it scored above its baseline, as no fault does. Else nothing.
Scatter scatter_of_rise(const Run& run);

}  // namespace evalbisect
