#pragma once

#include <string>

#include "recipe/edit/editor.h"

// A launch as text for a shell. Nothing here executes anything, and a secret appears only as a reference to
// its variable.
namespace evalbisect {

// Everything that the launch would execute, and where.
std::string show_commands(const Replay& replay);

// A POSIX shell script that needs no evalbisect: it checks out, builds, starts the stack, sends the same
// requests in the same order with Python's standard library, and exits as `run` does. `original` may be null.
// Throws InputError.
std::string stand_alone_script(const Replay& replay, const Run* original);

}  // namespace evalbisect
