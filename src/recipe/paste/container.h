#pragma once

#include "recipe/paste/shell.h"

namespace evalbisect {

// What a `docker run` or `podman run` runs, with its image, variables and mounts. Any other command as it is.
// Throws InputError.
std::vector<PastedCommand> inside_container(PastedCommand command);

}  // namespace evalbisect
