#pragma once

#include "base/json.h"

namespace evalbisect {

// parse_json() for what Python's json module writes: its NaN and Infinity, which JSON lacks, read as null.
Json parse_python_json(std::string_view text, const Position& where);

}  // namespace evalbisect
