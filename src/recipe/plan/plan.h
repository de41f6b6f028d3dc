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
  std::string name;  // Unique in the plan; see Service::process_name().
  int worker = 0, node = 0;
  std::vector<Text> arguments;
  std::map<std::string, Variable> env;
  std::string image;          // Empty: it runs on the bare host.
  std::string host, address;  // What it listens on, and where its peers reach it.
  std::vector<int> ports;     // HTTP first.
  std::string url, health;
  std::string dir;  // Only a test command has a folder of its own.
  int turn = 1;     // It starts once those of earlier turns are ready.

  bool starts_first() const { return turn == 0; }  // Before any server that takes requests.
  bool is_server() const { return kind < Service::Kind::kRouter; }
  bool is_worker() const { return is_server() && node == 0; }  // The process of a worker that takes requests.
  bool mentions(const std::string& text) const;                // In its arguments or variables.
  Strings argv() const;
  EnvironmentChanges env_changes() const;
};

// The processes of one launch, ready to start.
struct Plan {
  std::vector<PlannedProcess> processes;  // By service, worker and node.
  std::string model_path;
  std::string image;
  Strings warnings;
  Strings obstacles;        // Those of the warnings that forbid a launch.
  Variables variables{{}};  // Those that mean the same for every role.

  const PlannedProcess& front() const;  // Where requests go.
  auto workers() const { return processes | std::views::filter(&PlannedProcess::is_worker); }
  const PlannedProcess& first_server() const { return *workers().begin(); }
  const PlannedProcess& decoder() const;  // The first worker that decodes.
  int last_turn() const;
  bool has_several_workers() const;  // In any one role.
};

struct PlanContext {
  Environment caller;
  std::string source;     // ${SOURCE}: the checkout, if there is one.
  std::string scratch;    // ${SCRATCH}: a folder that the roles share, for this launch alone.
  std::string self;       // ${EVALBISECT}
  std::string cache_dir;  // If given, the engine's JIT caches go under it.
  bool flushes = false;  // The launch will have its caches flushed, which some engines must be told to allow.

  // Gives the first of `count` ports that are free on a process's host. Without it, ports are the usual ones.
  std::function<int(const std::string& process, int count)> free_ports;
  Environment hosts;         // Each process's address on a remote runner. Without them, names stand in.
  Environment dependencies;  // ${AITER_SOURCE}, ${AITER_COMMIT}, ${PACKAGES} and so on.
};

// For planning without a launch: the repository stands in for the checkout.
PlanContext preview_context(const Experiment& experiment);

// The variables of the dependencies, given their folders. Where one has none, its repository stands in.
Environment dependency_variables(const Experiment& experiment, const Environment& folders = {});

// The names that mean the same for every role.
Variables launch_variables(const Experiment& experiment, const PlanContext& context);

// Reads the repository only for a recipe with `versions`. Throws InputError for anything that should stop a
// launch.
Plan resolve_plan(const Experiment& experiment, const PlanContext& context);

}  // namespace evalbisect
