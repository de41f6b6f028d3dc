#include "recipe/settings.h"

#include <fmt/format.h>

#include "recipe/flags.h"

namespace evalbisect {
namespace {

void add_env(RoleSettings& settings, const Node& env, bool yields_to_caller) {
  for (const Node& entry : env.entries()) {
    if (!is_variable_name(entry.key)) entry.fail(fmt::format("'{}' is not a name for a variable", entry.key));
    settings.env.push_back({entry, yields_to_caller});
  }
}

void add_flags(RoleSettings& settings, const Node& flags) {
  std::ranges::copy(split_flags(flags), std::back_inserter(settings.flags));
}

void add_layer(RoleSettings& settings, const Node& layer, const char* flags_key, bool yields_to_caller) {
  add_flags(settings, layer[flags_key]);
  add_env(settings, layer["env"], yields_to_caller);
  if (const Node* size = layer.find("block_size")) settings.block_size = *size;
}

// A model's entry or a recipe, then its sections for this vendor and version.
std::vector<const Node*> sections_in_effect(const Node& owner, const std::string& vendor,
                                            const std::set<std::string>& versions) {
  std::vector<const Node*> sections{&owner, &owner["vendors"][vendor]};
  for (const Node& section : owner["versions"].entries()) {
    if (versions.contains(section.key)) sections.push_back(&section);
  }
  return sections;
}

}  // namespace

RoleSettings collect_settings(const Recipe& recipe, const std::string& role,
                              const std::set<std::string>& versions) {
  RoleSettings settings;
  const bool is_server = role != "router";
  const Node& profile = recipe.engine.profile;
  if (is_server) add_env(settings, profile["env"], true);
  add_env(settings, profile["role_env"][role], false);
  if (is_server) {
    const std::string mode = recipe.layout(role).expert_parallel ? "ep" : "tp";
    const Node& model = recipe.tree["model"];
    for (const Node* section : sections_in_effect(model, recipe.vendor, versions)) {
      add_layer(settings, *section, "base_flags", true);
      add_env(settings, (*section)[mode + "_env"], true);
      add_flags(settings, (*section)[role][mode]);
      add_layer(settings, (*section)[role], "flags", true);
    }
    add_flags(settings, model["experimental_flags"]);
  }
  for (const Node* section : sections_in_effect(recipe.tree, recipe.vendor, versions)) {
    if (is_server) add_layer(settings, *section, "flags", false);
    add_layer(settings, (*section)["roles"][role], "flags", false);
  }
  return settings;
}

std::map<std::string, Variable> resolve_env(const std::vector<RoleSettings::EnvEntry>& entries,
                                            const Variables& variables, const std::string& role,
                                            Strings& warnings) {
  std::map<std::string, const RoleSettings::EnvEntry*> strongest;
  for (const RoleSettings::EnvEntry& entry : entries) {
    const RoleSettings::EnvEntry*& current = strongest[entry.node.key];
    if (current != nullptr && !current->node && entry.node) {
      entry.node.fail(fmt::format("{} is set for {}, but {} says that it must be unset", entry.node.key, role,
                                  current->node.where.str()));
    }
    current = &entry;
  }
  std::map<std::string, Variable> env;
  for (const auto& [name, entry] : strongest) {
    const Node& node = entry->node;
    const auto inherited = variables.caller().find(name);
    const bool is_inherited = inherited != variables.caller().end();
    if (!node && is_inherited) {
      node.fail(fmt::format(
          "{0} must be unset for {1}, but the caller's environment sets it; run `unset {0}`", name, role));
    }
    env[name] = {node ? std::optional(variables.expand(node)) : std::nullopt, node.where};
    // A value built on the caller's own, such as "lib:${PYTHONPATH}", is meant to replace it.
    const bool extends_it = contains(node.text, "${" + name);
    if (is_inherited && entry->yields_to_caller && !extends_it && env[name].value != inherited->second) {
      warnings.push_back(
          fmt::format("{}: {} comes from the caller's environment instead", node.where.str(), name));
      env[name] = {inherited->second, {"the caller's environment"}};
    }
  }
  return env;
}

}  // namespace evalbisect
