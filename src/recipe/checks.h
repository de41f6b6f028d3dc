#pragma once

#include "recipe/plan.h"

namespace evalbisect {

// Throws InputError for what would certainly waste a launch: broken JSON in a flag, two roles on one port, or
// roles that disagree on a setting that they must share. Adds to the plan's warnings what probably would.
void check_plan(const Recipe& recipe, Plan& plan);

// What the engine is known to reject about the recipe's parallel sizes. Only a warning, since engines change.
Strings layout_warnings(const Recipe& recipe);

}  // namespace evalbisect
