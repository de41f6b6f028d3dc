#pragma once

#include <vector>

#include "result/bisection.h"
#include "result/run.h"

namespace evalbisect {

// What differs between two runs besides their code: machine, image, packages, recipe, protocol, and the
// arguments and variables that the processes really got. Ports and evalbisect's own folders are left out.
std::vector<OutsideChange> outside_changes(const Run& then, const Run& now);

}  // namespace evalbisect
