#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/experiment.h"
#include "trial/site.h"

// What `doctor` finds. It pulls, builds and locks nothing.
namespace evalbisect {

struct HostCheckup {
  std::string name, address;
  MachineFacts facts;
  std::vector<Gpu> visible;  // Those that its masks leave.
  std::string links;         // Between its GPUs, as the vendor's tool prints them.
  Environment tools;         // Name -> version.
  Environment packages;      // Of its python3, or of the recipe's engine outside a container.
};

struct Checkup {
  std::vector<HostCheckup> hosts;
  double busy_above = 0;
  Strings lacks;  // Each would stop a launch.
  Strings notes;
};

// Looks at every host of the runner, and for each cell at what a launch there needs. Throws InputError,
// Interrupted, and std::runtime_error if the runner cannot be reached.
Checkup check_runner(const RunnerSettings& settings, const std::vector<Experiment>& cells);

}  // namespace evalbisect
