#pragma once

#include <string>

#include "base/json.h"
#include "cli/command_table.h"

namespace evalbisect {

// What --help prints. `path` is the words that call the command, such as "evalbisect import github".
std::string help_text(const CommandInfo& command, const std::string& path);

// The same facts for a command and all those within it, as a flat list.
Json describe_commands(const CommandInfo& command, const std::string& path);

}  // namespace evalbisect
