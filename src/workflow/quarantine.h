#pragma once

#include <optional>
#include <span>

#include "model/run.h"

namespace evalbisect {

// What a cell's quarantine entries mean for one of its runs. `earlier` are the cell's earlier nightly runs,
// oldest first. Nothing if the run has no verdict, or the recipe expects a failure.
//
// An entry stands for the cell's last matching failure before a nightly first saw the entry, or else for the
// first one after. Later failures are compared with that one and not with each other, so a slow slide shows
// too.
std::optional<QuarantineRecord> apply_quarantine(std::span<const Quarantine> entries, const Run& run,
                                                 std::span<const Run> earlier);

}  // namespace evalbisect
