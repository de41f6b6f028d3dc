#pragma once

#include "model/experiment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// Reads `eval`, `gate`, `expect`, `timeouts` and `runner` from a tree that has passed check_keys(), with
// their variables filled in. Throws InputError.
void read_sections(Experiment& experiment, const Node& tree);

}  // namespace evalbisect
