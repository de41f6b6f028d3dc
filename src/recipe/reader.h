#pragma once

#include "model/experiment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// What a cell's tree is read with.
struct ReadContext {
  std::string dir;  // What its relative paths start from.
  Axes axes;
  std::string machine_vendor;
  Environment fallback;  // For variables that the caller's environment lacks.
};

// From a tree in which the model's entry is in place and there is no matrix. Throws InputError.
Experiment read_experiment(const Node& tree, const ReadContext& context);

// The tree that an experiment was read from, with its vendor and the whole paths of its datasets.
Node tree_of(const Experiment& experiment);

// Another tree, read as that experiment was and with its pins.
Experiment read_like(const Node& tree, const Experiment& experiment);

// The engine's entry: the recipe's, else the model's.
const Node& engine_entry(const Node& tree);

// The names in a text's ${NAME}s.
std::set<std::string> named_variables(std::string_view text);

}  // namespace evalbisect
