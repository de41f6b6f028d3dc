#pragma once

#include <string>

#include "workflow/repro/replay.h"

// A launch as text for a shell. Nothing here executes anything, and a secret appears only as a reference to
// its variable.
namespace evalbisect {

// Everything that the launch would execute, and where.
std::string show_commands(const Replay& replay);

// A POSIX shell script that needs no evalbisect: it checks out, builds, starts the stack, sends the same
// requests in the same order with Python's standard library, and exits as `run` does. `original` may be null.
// Throws InputError.
std::string stand_alone_script(const Replay& replay, const Run* original);

// The recipe as a file that `run` takes from any folder, with its source and without secrets.
std::string recipe_file_text(const Recipe& recipe, const Target& target);

}  // namespace evalbisect
