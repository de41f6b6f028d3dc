#pragma once

#include "recipe/plan/plan.h"

namespace evalbisect {

// What a test command is told.
struct TestPlace {
  std::string url;  // Where requests go.
  std::string model = "MODEL", results = "/results";

  std::pair<std::string, std::string> address() const;  // The URL's host and port.
};

// The recipe's `eval.command` as a process. Throws InputError.
PlannedProcess plan_test_command(const Experiment& experiment, Variables variables, const TestPlace& place);

// All that decides what it tests, as one line that is the same for every launch. It holds no secret.
std::string describe_test_command(const Experiment& experiment, Variables variables);

}  // namespace evalbisect
