#pragma once

#include "recipe/plan/plan.h"

namespace evalbisect {

// Throws InputError for what would certainly waste a launch: broken JSON in a flag, two roles on one port, or
// roles that disagree on a setting that they must share. Adds to the plan's warnings what probably would.
void check_plan(const Experiment& experiment, Plan& plan);

}  // namespace evalbisect
