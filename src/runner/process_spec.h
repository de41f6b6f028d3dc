#pragma once

#include <string>
#include <vector>

#include "base/json.h"
#include "base/process.h"

namespace evalbisect {

// What a supervisor is asked to run.
struct ProcessSpec {
  Command command;
  std::string host;        // The address that it listens on.
  std::vector<int> ports;  // All must be free beforehand. The first is the one that serves HTTP.
  fs::path scratch;        // Created beforehand and removed afterwards, if given.
};

Json spec_to_json(const ProcessSpec& spec);
ProcessSpec spec_from_json(const Json& json);

}  // namespace evalbisect
