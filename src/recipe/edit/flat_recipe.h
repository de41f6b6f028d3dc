#pragma once

#include <string>
#include <vector>

#include "model/experiment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// One thing that a recipe says about one role, wherever in the recipe or the model's entry it was written.
struct FlatSetting {
  enum class Kind { kLayout, kBlockSize, kFlag, kEnv };

  std::string role;
  Kind kind = Kind::kFlag;
  std::string name;
  Node value;  // For a flag, the list of its words, from every use of it.

  bool is_workers() const { return kind == Kind::kLayout && name == "workers"; }
  bool names_same(const FlatSetting& other) const { return kind == other.kind && name == other.name; }
};

// A recipe with its layers of settings resolved, so that two recipes can be compared and mixed.
struct FlatRecipe {
  Node rest;                          // The tree without those settings. Its mode is aggregated or 1p1d.
  std::vector<FlatSetting> settings;  // For every role, also those that its mode does not launch.
};

// Its pins decide which of the recipe's `versions` apply. Throws InputError.
FlatRecipe flatten_recipe(const Experiment& experiment, const Node& tree);

// A recipe's tree that launches the same commands. What the roles share is written once.
Node unflatten_recipe(const FlatRecipe& flat);

// Aggregated on one node, with every parallel size and the concurrency at 1, and without optional flags and
// variables. What chooses the code under test, or is a secret, or must be unset, is not optional.
FlatRecipe simplest_stack(FlatRecipe flat);

}  // namespace evalbisect
