#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/node.h"

namespace evalbisect {

// The arguments of a `flags` value, each with its position. In a list, an item is one argument.
//
// A string is cut at white space, except inside JSON, which is kept as written (vLLM's model files rely on
// that), and inside quotes that open a word or follow "=", which are removed as a shell would. No shell runs,
// but the word $(seq A B) stands for the numbers from A to B.
std::vector<Node> split_flags(const Node& flags);

// "--Name" as engines compare it: vLLM reads "_" as "-" up to the first dot.
std::string canonical_flag(std::string_view flag);

// Whether an argument is a flag's name rather than a value such as -1.
bool is_flag(std::string_view argument);

struct FlagUse {
  size_t index;       // Of the flag in the arguments.
  std::string value;  // Empty for a switch.
};

// The last use of any of a flag's spellings, which is the one that engines obey.
std::optional<FlagUse> find_flag(const Strings& argv, const Strings& spellings);

}  // namespace evalbisect
