#pragma once

#include <functional>

#include "base/json.h"
#include "base/text.h"

// Rows of questions or results, whose keys people and tools spell in different ways.
namespace evalbisect {

// For XML, JSON or a line of it, and logs in UTF-16.
inline constexpr size_t kMaxDocumentBytes = size_t{256} << 20;

// Leaves out empty lines, and the white space around the others.
void for_each_filled_line(std::string_view text, const std::string& file,
                          const std::function<void(std::string_view, const Position&)>& on_line);

// Throws InputError for a filled line that is not a JSON object.
void for_each_json_line(std::string_view text, const std::string& file,
                        const std::function<void(const Json&, const Position&)>& on_row);

// The value under the first of these lower-case names that the row has, in any letter case; else null.
const Json* find_field(const Json& row, const Strings& names);

// The same, but it throws InputError.
const Json& required_field(const Json& row, const Strings& names, const Position& where);

}  // namespace evalbisect
