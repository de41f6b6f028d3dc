#pragma once

#include <span>
#include <vector>

#include "model/experiment.h"

// A cell in 1P1D should compute what the same model computes aggregated, and DCP 2 what DCP 1 does. The
// simpler cell is then the other's control, which needs neither history nor a floor.
namespace evalbisect {

// Lower for simpler layouts. Controls are launched first.
int layout_complexity(const Experiment& cell);

// For each cell, the indices of its controls: at most one aggregated, and one without DCP.
std::vector<std::vector<size_t>> find_controls(std::span<const Experiment> cells);

}  // namespace evalbisect
