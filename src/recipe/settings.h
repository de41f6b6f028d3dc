#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "recipe/recipe.h"
#include "recipe/variables.h"

namespace evalbisect {

// An argument, and the line that it came from.
struct Argument {
  std::string text;
  Position from;
};

struct Variable {
  std::optional<std::string> value;  // Nothing: it must be unset.
  Position from;
};

// What the model's entry and the recipe say about one role, before variables are filled in.
struct RoleSettings {
  struct EnvEntry {
    Node node;
    bool yields_to_caller;  // As in vLLM's launcher, the caller's environment beats a model file.
  };

  std::vector<Node> flags;
  std::vector<EnvEntry> env;  // Weakest first.
  Node block_size;
};

// Lays the layers over each other: the model, its role, its vendor and those of its `versions` that are
// named, then the same four of the recipe.
RoleSettings collect_settings(const Recipe& recipe, const std::string& role,
                              const std::set<std::string>& versions = {});

// Throws InputError if a variable that must be unset is set by a later layer or by the caller.
std::map<std::string, Variable> resolve_env(const std::vector<RoleSettings::EnvEntry>& entries,
                                            const Variables& variables, const std::string& role,
                                            Strings& warnings);

}  // namespace evalbisect
