#pragma once

#include "cli/arguments.h"

namespace evalbisect {

// --keep and --keep-for.
struct KeepArguments {
  bool until_signal = false;
  std::string time;

  void declare(Arguments& arguments);
  std::optional<double> seconds() const;  // Nothing: the stack is not kept. Throws InputError.
};

}  // namespace evalbisect
