#pragma once

#include <string>
#include <string_view>

namespace evalbisect {

// A day as people write it, such as 2027/1/31, 31 Jan 2027 or January 31st, 2027, in the form 2027-01-31.
// Throws InputError, also for one like 01/02/2027 that could be either of two days.
std::string parse_date(std::string_view text);

}  // namespace evalbisect
