#pragma once

#include "model/experiment.h"
#include "recipe/yaml/node.h"

// The roles of a recipe that has passed check_keys(). Everything throws InputError.
namespace evalbisect {

std::vector<Service> read_services(const Node& tree, const Node& profile, const std::string& vendor);

// The numbers of workers in `topology.mode`; none for one aggregated server. Throws InputError.
struct Mode {
  int prefill = 0, decode = 0;
};
Mode read_mode(const Node& mode);

// One role's sizes in a recipe's `topology`.
Layout read_layout(const Node& topology, const std::string& role);

// What the model and then the recipe say of a role, each with its sections for this vendor and any version.
std::vector<Setting> collect_settings(const Node& tree, Service::Kind kind, const std::string& vendor);

void add_env(std::vector<Setting>& settings, const Node& env, bool yields_to_caller,
             const std::string& versions = "");

// What the engine is known to reject about the parallel sizes. Only a warning, since engines change.
Strings layout_warnings(const Experiment& experiment, const Node& tree, const Node& profile);

}  // namespace evalbisect
