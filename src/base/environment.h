#pragma once

#include <map>
#include <optional>
#include <string>

#include "base/files.h"

namespace evalbisect {

using Environment = std::map<std::string, std::string>;

// Changes to an environment: a variable with no value is removed.
using EnvironmentChanges = std::map<std::string, std::optional<std::string>>;

Environment current_environment();

// Empty when unset.
std::string env_value(const char* name);

// EVALBISECT_CACHE, else evalbisect/ in the user's cache folder.
fs::path cache_dir();

// A private folder on this machine for state that describes running processes. Created on first use.
fs::path runtime_dir();

std::string host_name();

// Lets this process and its children open as many files as the hard limit allows. Returns that number.
size_t raise_open_file_limit();

}  // namespace evalbisect
