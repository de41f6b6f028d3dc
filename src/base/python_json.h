#pragma once

#include "base/json.h"

namespace evalbisect {

// parse_json() for what Python's json module writes: its NaN and Infinity, which JSON lacks, read as null.
Json parse_python_json(std::string_view text, const Position& where);

// Keyword arguments as an object, from a printed dict or from "a=1,b=text". A value that is no Python literal
// is kept as text.
Json parse_python_arguments(std::string_view text);

}  // namespace evalbisect
