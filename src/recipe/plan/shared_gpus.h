#pragma once

#include "recipe/plan/plan.h"

namespace evalbisect {

// For `runner.share_gpus`: gives each server its part of the memory, and a turn of its own in which to start,
// since engines size their caches by how the whole GPU's free memory changes meanwhile. Throws InputError.
void share_gpus(const Experiment& experiment, Plan& plan);

}  // namespace evalbisect
