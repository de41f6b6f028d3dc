#pragma once

#include "base/process.h"

namespace evalbisect {

// A hash of this machine's files that a command would run: its program, the files that its arguments name,
// the code beside a script and on its search paths, and the records of a Python program's packages.
// With `by_time`, it also changes when the same files are written again, or those that its variables name.
std::string hash_of_programs(const Command& command, bool by_time = false);

// A hash of the variables that a process inherits from this one, less secrets and those that only describe a
// login or a CI job.
std::string hash_of_environment();

}  // namespace evalbisect
