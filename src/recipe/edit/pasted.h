#pragma once

#include <string_view>

#include "recipe/yaml/node.h"

namespace evalbisect {

// The words of a pasted shell command, as values of a recipe: $NAME becomes ${NAME}. It reads quotes,
// continued lines, comments and a leading prompt, and stops at a pipe, a redirection or a final "&". Lines
// before the command may set variables, which come first as NAME=value. Nothing is executed. Throws
// InputError for what only a shell could work out.
Strings split_pasted_command(std::string_view text);

// The recipe that launches a pasted `vllm serve` or `sglang.launch_server` command. The layout, block size,
// host and port become the recipe's own keys, and a secret becomes a reference to the caller's environment.
// Throws InputError.
Node recipe_from_command(std::string_view text);

}  // namespace evalbisect
