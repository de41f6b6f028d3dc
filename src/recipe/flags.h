#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/service.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// The arguments of a `flags` value, each with its position. In a list, an item is one argument.
//
// A string is cut at white space, except inside JSON, which is kept as written (vLLM's model files rely on
// that), and inside quotes that open a word or follow "=", which are removed as a shell would. No shell runs,
// but the word $(seq A B) stands for the numbers from A to B.
std::vector<Node> split_flags(const Node& flags);

}  // namespace evalbisect
