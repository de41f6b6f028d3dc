#pragma once

#include <string_view>

#include "recipe/yaml/node.h"

namespace evalbisect {

// The recipe that launches what was pasted: one server, or prefill and decode with their router, and the
// client that scored them. The layout and block size become the recipe's own keys, and a secret becomes a
// reference to the caller's environment. Throws InputError.
Node recipe_from_command(std::string_view text);

}  // namespace evalbisect
