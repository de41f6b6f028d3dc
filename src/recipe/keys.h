#pragma once

#include "recipe/yaml/node.h"

// The one description of a recipe's keys, keys.yaml.
namespace evalbisect {

// Throws InputError for an unknown key, or a value of the wrong type or range. `path` says which part of a
// recipe the tree is.
void check_keys(const Node& tree, std::string_view path = "");

}  // namespace evalbisect
