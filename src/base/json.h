#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/text.h"

namespace evalbisect {

using Json = nlohmann::ordered_json;

// Copying and printing recurse, so deeper input would overflow the stack.
inline constexpr int kMaxJsonDepth = 64;

// Throws InputError naming `where`. If `where` has no line, the line within the text is given.
Json parse_json(std::string_view text, const Position& where);

// For replies from servers: bytes that are not UTF-8 become U+FFFD, and anything else that is wrong gives
// nothing.
std::optional<Json> try_parse_json(std::string_view text);

// Never throws: bytes that are not UTF-8 become U+FFFD. One line unless `indent` is given.
std::string dump_json(const Json& value, int indent = -1);

// The value at a dotted path such as "choices.0.text"; null where any step is missing.
const Json& json_at(const Json& value, std::string_view path);

// The same, if it has that type.
std::string json_string(const Json& value, std::string_view path);  // Else empty.
std::optional<double> json_number(const Json& value, std::string_view path);

}  // namespace evalbisect
