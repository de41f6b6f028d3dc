#pragma once

#include <stdexcept>
#include <string>

#include "model/run.h"

namespace evalbisect {

// Ends a trial with an outcome, from however deep it was noticed.
class Fault : public std::runtime_error {
 public:
  Fault(Outcome result, const std::string& reason, std::optional<std::string> at = {},
        std::optional<Diagnosis> found = {})
      : std::runtime_error(reason), outcome(result), role(std::move(at)), diagnosis(std::move(found)) {}

  Outcome outcome;
  std::optional<std::string> role;
  std::optional<Diagnosis> diagnosis;
};

// Calls `work`, and gives whatever it throws as a Fault. InputError alone passes through.
std::optional<Fault> catch_fault(const std::function<void()>& work);

}  // namespace evalbisect
