#pragma once

#include "model/run.h"
#include "recipe/plan/variables.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// Reads `source`, `build`, `sources` and `packages`. Throws InputError.
void read_sources(Experiment& experiment, const Node& tree, const Variables& variables);

// Every dependency that a launch has, with what the engine's commit asks for filled in. A revision is empty
// where that cannot be read, and stays as written where the dependency's repository lacks it.
std::map<std::string, SourceRecord> resolve_sources(const Experiment& experiment);

}  // namespace evalbisect
