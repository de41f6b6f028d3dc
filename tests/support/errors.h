#pragma once

#include <functional>
#include <string>

#include "base/error.h"

namespace evalbisect {

// The message of the InputError that `action` throws.
inline std::string input_error(const std::function<void()>& action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(no error)";
}

}  // namespace evalbisect
