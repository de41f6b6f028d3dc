#pragma once

#include <cstring>
#include <string>

namespace evalbisect {

// Numbers compare by value, so 0.9 is older than 0.10.
inline bool is_older_version(const std::string& one, const std::string& other) {
  return strverscmp(one.c_str(), other.c_str()) < 0;
}

}  // namespace evalbisect
