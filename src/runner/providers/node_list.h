#pragma once

#include "base/text.h"

namespace evalbisect {

// The names in one of Slurm's lists, such as "login,gpu[08-10,12]-ib". Throws std::runtime_error.
Strings expand_node_list(std::string_view list);

}  // namespace evalbisect
