#include "workflow/narrow/flat_recipe.h"

#include <algorithm>

#include "base/secrets.h"
#include "recipe/flags.h"
#include "recipe/versions.h"

namespace evalbisect {
namespace {

using SettingKind = FlatSetting::Kind;

// The stronger takes the place of the weaker, at the end, as the last use of a flag does.
void put_setting(std::vector<FlatSetting>& settings, FlatSetting setting) {
  const auto earlier = std::ranges::find_if(settings, [&](const FlatSetting& other) {
    return other.role == setting.role && other.names_same(setting);
  });
  if (earlier != settings.end()) {
    std::vector<Node>& words = setting.value.children;
    words.insert(words.begin(), earlier->value.children.begin(), earlier->value.children.end());
    settings.erase(earlier);
  }
  settings.push_back(std::move(setting));
}

void add_flat_flags(std::vector<FlatSetting>& settings, const std::string& role,
                    const std::vector<Node>& words) {
  for (auto first = words.begin(); first != words.end();) {
    const auto last =
        std::find_if(first + 1, words.end(), [](const Node& word) { return is_flag(word.text); });
    put_setting(settings, {role,
                           SettingKind::kFlag,
                           canonical_flag(first->text.substr(0, first->text.find('='))),
                           {.kind = Node::Kind::kList, .children = {first, last}, .where = first->where}});
    first = last;
  }
}

void add_role_settings(std::vector<FlatSetting>& settings, const Recipe& recipe, const std::string& role,
                       const std::set<std::string>& versions) {
  const Node& topology = recipe.tree["topology"];
  for (const char* key : {"tp", "dcp", "dp", "ep", "pp", "pcp"}) {
    const Node& size = topology[role][key] ? topology[role][key] : topology[key];
    if (size && role != "router") settings.push_back({role, SettingKind::kLayout, key, size});
  }
  const RoleSettings collected = collect_settings(recipe, role, versions);
  if (collected.block_size)
    settings.push_back({role, SettingKind::kBlockSize, "block_size", collected.block_size});
  add_flat_flags(settings, role, collected.flags);
  const Environment caller = launch_variables(recipe, {.caller = current_environment()}).caller();
  for (const auto& [node, yields_to_caller] : collected.env) {
    const bool yields =
        node && yields_to_caller && caller.contains(node.key) && !contains(node.text, "${" + node.key);
    put_setting(settings, {role, SettingKind::kEnv, node.key,
                           yields ? Node::scalar("${" + node.key + "}", node.where) : node});
  }
}

// Removes keys from the map at `key`, and the map itself if nothing is left.
void strip_keys(Node& parent, const std::string& key, const Strings& keys) {
  Node map = parent[key];
  for (const std::string& name : keys) map.erase(name);
  if (map.children.empty()) {
    parent.erase(key);
  } else {
    parent.put(key, std::move(map));
  }
}

Node tree_without_settings(const Cell& cell) {
  const Recipe& recipe = cell.recipe;
  Node rest = recipe.tree;
  for (const char* key :
       {"flags", "env", "block_size", "vendors", "versions", "source", "expect", "description", "caveats"})
    rest.erase(key);
  if (!rest["engine"]) rest.put("engine", rest["model"]["engine"]);
  strip_keys(rest, "model",
             {"engine", "block_size", "env", "tp_env", "ep_env", "base_flags", "experimental_flags", "server",
              "prefill", "decode", "vendors", "versions"});
  strip_keys(rest, "topology", {"tp", "dcp", "dp", "ep", "pp", "pcp", "prefill", "decode"});
  Node roles = rest["roles"];
  for (const Node& role : recipe.tree["roles"].entries())
    strip_keys(roles, role.key, {"flags", "env", "block_size"});
  rest.put("roles", std::move(roles));
  strip_keys(rest, "roles", {});
  rest.set("topology.mode", Node::scalar(recipe.disaggregated ? "1p1d" : "aggregated", rest.where));
  rest.set("eval.concurrency", Node::from_json(cell.eval.concurrency, rest.where));
  if (!recipe.vendor.empty()) rest.put("vendor", Node::scalar(recipe.vendor, rest.where));
  if (rest["eval"]["dataset"]) rest.set("eval.dataset", Node::scalar(cell.eval.dataset, rest.where));
  if (rest["eval"]["shots_from"]) rest.set("eval.shots_from", Node::scalar(cell.eval.shots_from, rest.where));
  return rest;
}

void write_setting(Node& tree, const FlatSetting& setting, bool shared) {
  const std::string section = shared ? "" : "roles." + setting.role + ".";
  if (setting.kind == SettingKind::kLayout) {
    tree.set("topology." + (shared ? "" : setting.role + ".") + setting.name, setting.value);
  } else if (setting.kind == SettingKind::kFlag) {
    Node list = setting.value;
    const std::vector<Node>& earlier = tree.at_path(section + "flags").children;
    list.children.insert(list.children.begin(), earlier.begin(), earlier.end());
    tree.set(section + "flags", std::move(list));
  } else {
    tree.set(section + (setting.kind == SettingKind::kEnv ? "env." : "") + setting.name, setting.value);
  }
}

bool is_optional(const FlatSetting& setting) {
  static const Pattern chooses_code(R"(\$\{(?:SOURCE|COMMIT|CANDIDATE)\b)");
  return setting.value && !is_secret_name(setting.name) && setting.name != "--trust-remote-code" &&
         !chooses_code.found_in(dump_json(setting.value.to_json()));
}

}  // namespace

FlatRecipe flatten_recipe(const Cell& cell, const Target& target) {
  const PlanContext context = preview_context(target);
  Plan plan{.image = launch_variables(cell.recipe, context).expand(cell.recipe.tree["image"])};
  const auto versions = choose_versions(cell.recipe, context, launch_variables(cell.recipe, context), plan);
  if (!plan.obstacles.empty()) throw InputError(plan.obstacles[0]);
  FlatRecipe flat{tree_without_settings(cell)};
  Recipe own = cell.recipe;
  own.engine.profile = {};  // The engine's variables go wherever the engine does.
  for (const char* role : {"server", "prefill", "decode", "router"})
    add_role_settings(flat.settings, own, role, versions);
  return flat;
}

Node unflatten_recipe(const FlatRecipe& flat) {
  Node tree = flat.rest;
  const bool apart = tree.at_path("topology.mode").text == "1p1d";
  if (!apart) {
    // The one server runs where decode did, since this machine may have no GPU.
    const Node host = tree.at_path("roles.decode.host");
    if (host && !tree.at_path("roles.server.host")) tree.set("roles.server.host", host);
    strip_keys(tree, "roles", {"prefill", "decode", "router"});
  }
  const auto also_on = [&](const char* role, const FlatSetting& setting) {
    return std::ranges::any_of(flat.settings, [&](const FlatSetting& other) {
      return other.role == role && other.names_same(setting) &&
             other.value.to_json() == setting.value.to_json();
    });
  };
  for (const FlatSetting& setting : flat.settings) {
    if ((setting.role == "server") == apart || (setting.role == "decode" && also_on("prefill", setting)))
      continue;
    write_setting(tree, setting, !apart || (setting.role == "prefill" && also_on("decode", setting)));
  }
  return tree;
}

FlatRecipe simplest_stack(FlatRecipe flat) {
  const Node one = Node::from_json(1, flat.rest.where);
  flat.rest.set("topology.mode", Node::scalar("aggregated", flat.rest.where));
  flat.rest.set("eval.concurrency", one);
  const auto is_size = [](const FlatSetting& setting) {
    return setting.kind == SettingKind::kLayout && setting.name != "ep";
  };
  std::erase_if(flat.settings,
                [&](const FlatSetting& setting) { return !is_size(setting) && is_optional(setting); });
  for (FlatSetting& setting : flat.settings) {
    if (is_size(setting)) setting.value = one;
  }
  return flat;
}

}  // namespace evalbisect
