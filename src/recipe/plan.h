#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "recipe/recipe.h"
#include "recipe/settings.h"

namespace evalbisect {

struct PlannedProcess {
  std::string role;
  std::vector<Argument> arguments;
  std::map<std::string, Variable> env;
  std::string host;
  std::vector<int> ports;  // HTTP first.
  std::string url;

  Strings argv() const;
  EnvironmentChanges env_changes() const;
};

// The processes of one launch, ready to start.
struct Plan {
  std::vector<PlannedProcess> processes;  // The last one is where requests go.
  std::string model_path;
  std::string image;
  Strings warnings;
  Strings obstacles;  // Those of the warnings that forbid a launch.
};

// What is being tested, for ${SOURCE}, ${COMMIT} and ${CANDIDATE}. Empty where there is none.
struct Subject {
  std::string source, commit, candidate;
};

// The past of the commit under test, for a recipe's `versions`. Both are null with no repository.
struct CommitHistory {
  std::function<std::string()> last_tag;             // The nearest release tag at or before it, if any.
  std::function<bool(const std::string&)> descends;  // Whether it is that revision, or comes after it.
};

struct PlanContext {
  Environment caller;
  Subject subject;
  CommitHistory history;
  std::string scratch;    // ${SCRATCH}: a folder that the roles share, for this launch alone.
  std::string self;       // ${EVALBISECT}
  std::string cache_dir;  // If given, the engine's JIT caches go under it.
  bool flushes = false;  // The launch will have its caches flushed, which some engines must be told to allow.
  // Gives the first of `count` ports that are free on a role's host. Without it, ports are the usual ones.
  std::function<int(const std::string& role, int count)> free_ports;
  Environment hosts;  // Each role's address on a remote runner. Without them, names stand in.
};

// The names that mean the same for every role.
Variables launch_variables(const Recipe& recipe, const PlanContext& context);

// Pure. Throws InputError for anything that should stop a launch.
Plan resolve_plan(const Recipe& recipe, const PlanContext& context);

}  // namespace evalbisect
