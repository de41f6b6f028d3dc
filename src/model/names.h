#pragma once

#include <string>
#include <string_view>

// Text that went through a web page or a spreadsheet looks the same as before, but has other characters.
namespace evalbisect {

bool is_ascii(std::string_view text);

// Turns each of Unicode's spaces into an ordinary one, and drops the characters that have no width.
std::string plain_spaces(std::string_view text);

// A name as it is compared: with plain spaces and no colours, on one line, and trimmed.
std::string plain_name(std::string_view name);

bool names_gsm8k(std::string_view name);

// "MOONCAKE_MASTER_" for mooncake-master: what the variables of a role, service or source start with.
std::string variable_prefix(const std::string& name);

}  // namespace evalbisect
