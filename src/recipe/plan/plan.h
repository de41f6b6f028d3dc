#pragma once

#include <functional>

#include "model/experiment.h"
#include "recipe/plan/variables.h"

namespace evalbisect {

struct Variable {
  std::optional<std::string> value;  // Nothing: it must be unset.
  Position from;
};

struct PlannedProcess {
  std::string role;
  Service::Kind kind = Service::Kind::kServer;
  std::vector<Text> arguments;
  std::map<std::string, Variable> env;
  std::string host;
  std::vector<int> ports;  // HTTP first.
  std::string url;

  bool is_server() const { return kind != Service::Kind::kRouter; }
  Strings argv() const;
  EnvironmentChanges env_changes() const;
};

// The processes of one launch, ready to start.
struct Plan {
  std::vector<PlannedProcess> processes;  // One for each service, in order.
  std::string model_path;
  std::string image;
  Strings warnings;
  Strings obstacles;  // Those of the warnings that forbid a launch.
};

struct PlanContext {
  Environment caller;
  std::string source;     // ${SOURCE}: the checkout, if there is one.
  std::string scratch;    // ${SCRATCH}: a folder that the roles share, for this launch alone.
  std::string self;       // ${EVALBISECT}
  std::string cache_dir;  // If given, the engine's JIT caches go under it.
  bool flushes = false;  // The launch will have its caches flushed, which some engines must be told to allow.

  // Gives the first of `count` ports that are free on a role's host. Without it, ports are the usual ones.
  std::function<int(const std::string& role, int count)> free_ports;
  Environment hosts;  // Each role's address on a remote runner. Without them, names stand in.
};

// For planning without a launch: the repository stands in for the checkout.
PlanContext preview_context(const Experiment& experiment);

// The names that mean the same for every role.
Variables launch_variables(const Experiment& experiment, const PlanContext& context);

// Reads the repository only for a recipe with `versions`. Throws InputError for anything that should stop a
// launch.
Plan resolve_plan(const Experiment& experiment, const PlanContext& context);

}  // namespace evalbisect
