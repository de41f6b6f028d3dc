#include "recipe/edit/flat_recipe.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/plan/plan.h"
#include "recipe/plan/versions.h"
#include "recipe/services.h"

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

void add_role_settings(std::vector<FlatSetting>& settings, const Experiment& experiment, const Node& tree,
                       Service::Kind kind, const std::set<std::string>& versions) {
  const std::string role = name_of(kind);
  const Node& topology = tree["topology"];
  for (const char* key : {"tp", "dcp", "dp", "ep", "pp", "pcp", "nodes"}) {
    const Node& size = topology[role][key] ? topology[role][key] : topology[key];
    if (size && kind != Service::Kind::kRouter) settings.push_back({role, SettingKind::kLayout, key, size});
  }
  const Mode mode = read_mode(topology["mode"]);
  if (const int workers = role == "prefill" ? mode.prefill : role == "decode" ? mode.decode : 1; workers > 1)
    settings.push_back({role, SettingKind::kLayout, "workers", Node::from_json(workers, topology.where)});
  std::vector<Node> words;
  std::vector<FlatSetting> env;
  Node block_size;
  for (const Setting& setting : collect_settings(tree, kind, experiment.vendor)) {
    if (!setting.versions.empty() && !versions.contains(setting.versions)) continue;
    Node value = setting.value ? Node::scalar(*setting.value, setting.from) : Node{.where = setting.from};
    if (value && setting.yields_to_caller && experiment.recipe.variables.contains(setting.name) &&
        !contains(value.text, "${" + setting.name))
      value.text = "${" + setting.name + "}";
    value.quoted = setting.kind != Setting::Kind::kBlockSize;
    if (setting.kind == Setting::Kind::kArgument) words.push_back(value);
    if (setting.kind == Setting::Kind::kBlockSize) block_size = value;
    if (setting.kind == Setting::Kind::kEnv) put_setting(env, {role, SettingKind::kEnv, setting.name, value});
  }
  if (block_size) settings.push_back({role, SettingKind::kBlockSize, "block_size", block_size});
  add_flat_flags(settings, role, words);
  settings.insert(settings.end(), env.begin(), env.end());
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

Node tree_without_settings(const Experiment& experiment, const Node& tree) {
  Node rest = tree;
  for (const char* key :
       {"flags", "env", "block_size", "vendors", "versions", "source", "expect", "description", "caveats"})
    rest.erase(key);
  if (!rest["engine"]) rest.put("engine", rest["model"]["engine"]);
  strip_keys(rest, "model",
             {"engine", "block_size", "env", "tp_env", "ep_env", "base_flags", "experimental_flags", "server",
              "prefill", "decode", "vendors", "versions"});
  strip_keys(rest, "topology", {"tp", "dcp", "dp", "ep", "pp", "pcp", "nodes", "prefill", "decode"});
  Node roles = rest["roles"];
  for (const Node& role : tree["roles"].entries())
    strip_keys(roles, role.key, {"flags", "env", "block_size"});
  rest.put("roles", std::move(roles));
  strip_keys(rest, "roles", {});
  rest.set("topology.mode", Node::scalar(experiment.disaggregated() ? "1p1d" : "aggregated", rest.where));
  if (!experiment.questions.command)
    rest.set("eval.concurrency", Node::from_json(experiment.questions.concurrency, rest.where));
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
  static const Pattern chooses_code(R"(\$\{(?:(?:\w+_)?(?:SOURCE|COMMIT)|CANDIDATE|PACKAGES)\b)");
  return setting.value && !is_secret_name(setting.name) && setting.name != "--trust-remote-code" &&
         !chooses_code.found_in(dump_json(setting.value.to_json()));
}

}  // namespace

FlatRecipe flatten_recipe(const Experiment& experiment, const Node& tree) {
  Strings obstacles;
  const auto versions =
      choose_versions(experiment, launch_variables(experiment, preview_context(experiment)), obstacles);
  if (!obstacles.empty()) throw InputError(obstacles[0]);
  // The engine's own variables go wherever the engine does.
  FlatRecipe flat{tree_without_settings(experiment, tree)};
  using Kind = Service::Kind;
  for (const Kind kind : {Kind::kServer, Kind::kPrefill, Kind::kDecode, Kind::kRouter})
    add_role_settings(flat.settings, experiment, tree, kind, versions);
  return flat;
}

Node unflatten_recipe(const FlatRecipe& flat) {
  Node tree = flat.rest;
  const bool apart = tree.at_path("topology.mode").text == "1p1d";
  if (!apart) {
    // The one server runs where decode did, since this machine may have no GPU.
    for (const std::string key : {"host", "image"}) {
      const Node value = tree["roles"]["decode"][key];
      if (value && !tree["roles"]["server"][key]) tree.set("roles.server." + key, value);
    }
    strip_keys(tree, "roles", {"prefill", "decode", "router"});
  }
  const auto also_on = [&](const char* role, const FlatSetting& setting) {
    return std::ranges::any_of(flat.settings, [&](const FlatSetting& other) {
      return other.role == role && other.names_same(setting) &&
             other.value.to_json() == setting.value.to_json();
    });
  };
  Environment workers{{"prefill", "1"}, {"decode", "1"}};
  for (const FlatSetting& setting : flat.settings) {
    if (setting.is_workers()) workers[setting.role] = setting.value.text;
    if (setting.is_workers() || (setting.role == "server") == apart ||
        (setting.role == "decode" && also_on("prefill", setting)))
      continue;
    write_setting(tree, setting, !apart || (setting.role == "prefill" && also_on("decode", setting)));
  }
  if (apart)
    tree.set("topology.mode", Node::scalar(workers["prefill"] + "p" + workers["decode"] + "d", tree.where));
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
