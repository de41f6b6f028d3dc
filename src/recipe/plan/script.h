#pragma once

#include <string>

#include "recipe/plan/plan.h"

namespace evalbisect {

// The process as one command for a POSIX shell, wrapped with backslashes. A secret that came from the
// caller's environment is written as a reference to its variable.
std::string shell_command(const PlannedProcess& process);

// Shell comments that give the file and line behind each flag and variable.
std::string explain_command(const PlannedProcess& process);

// For a comment: ", in the image X", where that differs from the plan's.
std::string describe_own_image(const PlannedProcess& process, const Plan& plan);

}  // namespace evalbisect
