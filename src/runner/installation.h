#pragma once

#include "base/process.h"

namespace evalbisect {

// A hash of this machine's files that a command would run: its program, the files that its arguments name,
// the code beside a script and on its search paths, and the records of a Python program's packages.
std::string hash_of_programs(const Command& command);

// A hash of the variables that a process inherits from this one, less secrets and those that only describe a
// login or a CI job.
std::string hash_of_environment();

}  // namespace evalbisect
