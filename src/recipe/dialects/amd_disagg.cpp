#include <fmt/format.h>

#include <algorithm>

#include "recipe/dialects/dialects.h"
#include "recipe/dialects/translation.h"
#include "recipe/keys.h"
#include "recipe/plan/variables.h"
#include "recipe/services.h"

namespace evalbisect {
namespace {

constexpr int kDisaggGpusPerNode = 8;

bool has_only_keys(const Node& map, const Strings& keys) {
  return !map.is_list() && std::ranges::all_of(map.children, [&](const Node& entry) {
    return std::ranges::count(keys, entry.key) > 0;
  });
}

// Null if the variable is unset or empty.
Node launcher_variable(const Environment& caller, const std::string& name) {
  const auto found = caller.find(name);
  if (found == caller.end() || found->second.empty()) return {};
  Node value = Node::scalar(found->second, {"the caller's environment"});
  value.key = name;
  return value;
}

// Gives each role the GPUs of one node, as far as the recipe does not say otherwise.
void fill_disagg_topology(Node& recipe, const Strings& roles, bool expert_parallel,
                          const Environment& caller) {
  const int gpus = launcher_variable(caller, "GPUS_PER_NODE").integer(1, 4096).value_or(kDisaggGpusPerNode);
  const Position where = recipe["topology"] ? recipe["topology"].where : recipe.where;
  const auto number = [&](int value) { return Node::scalar(std::to_string(value), where); };
  if (!recipe["topology"]["tp"]) {
    const int tp = launcher_variable(caller, "TP_SIZE").integer(1, 4096).value_or(gpus);
    recipe.set("topology.tp", number(expert_parallel ? 1 : tp));
  }
  for (const std::string& role : roles) {
    Layout layout = read_layout(recipe["topology"], role);
    if (expert_parallel && !layout.dp) {
      const Node& ep =
          recipe["topology"][role]["ep"] ? recipe["topology"][role]["ep"] : recipe["topology"]["ep"];
      layout.dp = std::max(1, (parse_double(ep.text) ? *layout.ep : gpus) / *layout.tp);
      recipe.set(role == "server" ? "topology.dp" : "topology." + role + ".dp", number(*layout.dp));
    }
    if (layout.ranks() <= gpus) continue;
    add_caveat(recipe, where,
               fmt::format("{} takes {} GPUs and would span nodes of {}, but a server runs on one node here",
                           role, layout.ranks(), gpus));
  }
}

// Takes the roles' addresses from the launcher's variables. Returns whether the roles have a node each.
bool place_disagg_roles(Node& recipe, const Environment& caller) {
  const Strings listed = split(launcher_variable(caller, "IPADDRS").string(), ',');
  for (const std::string role : {"prefill", "decode"}) {
    Node host = launcher_variable(caller, upper(role) + "_IP");
    if (listed.size() > 1)
      host = Node::scalar(role == "prefill" ? listed.front() : listed.back(), {"IPADDRS"});
    if (host && !recipe["roles"][role]["host"]) recipe.set("roles." + role + ".host", literal(host));
  }
  const Variables variables(caller);
  return variables.expand(recipe["roles"]["prefill"]["host"]) !=
         variables.expand(recipe["roles"]["decode"]["host"]);
}

void name_disagg_differences(Node& recipe, const Node& constants, const Environment& caller) {
  for (const Node& instead : constants["not_read"].entries()) {
    if (const Node value = launcher_variable(caller, instead.key)) {
      add_caveat(recipe, value.where,
                 fmt::format("vLLM's launcher reads {}, but here it is the recipe's '{}'", instead.key,
                             instead.text));
    }
  }
  for (const char* count : {"xP", "yD"}) {
    if (const Node nodes = launcher_variable(caller, count); nodes && nodes.text != "1")
      add_caveat(recipe, nodes.where, fmt::format("{} is not honoured: each role gets one node", count));
  }
  if (recipe["vendor"].string() == "nvidia" && !recipe["transfer"]) {
    add_caveat(recipe, recipe["model"].where,
               "this model file is for vLLM's AMD launcher, whose MoRIIO needs ROCm; to plan without the "
               "launcher, give the entry 'engine: vllm'");
  }
}

void print_env_as_python(Node& recipe) {
  for (const std::string key : {"env", "tp_env", "ep_env"}) {
    Node env = recipe["model"][key];
    for (const Node& entry : recipe["model"][key].entries()) env.put(entry.key, as_python_prints(entry));
    if (env) recipe.set("model." + key, std::move(env));
  }
}

}  // namespace

bool is_amd_disagg_catalogue(const std::vector<Node>& entries) {
  const auto is_upstream = [](const Node& entry) {
    return entry.is_map() &&
           has_only_keys(entry, {"model", "env", "tp_env", "ep_env", "base_flags", "prefill", "decode",
                                 "experimental_flags"}) &&
           has_only_keys(entry["prefill"], {"tp", "ep"}) && has_only_keys(entry["decode"], {"tp", "ep"});
  };
  return std::ranges::all_of(entries, is_upstream) &&
         std::ranges::any_of(entries, [](const Node& entry) { return entry["prefill"] || entry["decode"]; });
}

Node over_amd_disagg_launcher(Node recipe, const Environment& caller) {
  const bool has_profile = recipe["engine"].is_map();
  if (lower((has_profile ? recipe["engine"]["extends"] : recipe["engine"]).string()) != "vllm") return recipe;
  if (!has_profile) recipe.erase("engine");
  check_keys(recipe["topology"], "topology");
  const Node& constants = launcher_constants("vllm-amd-disagg");
  const bool disaggregated = read_mode(recipe["topology"]["mode"]).prefill > 0;
  const Strings roles = disaggregated ? Strings{"prefill", "decode"} : Strings{"server"};
  const bool expert_parallel = std::ranges::all_of(
      roles, [&](const std::string& role) { return read_layout(recipe["topology"], role).expert_parallel; });
  fill_disagg_topology(recipe, roles, expert_parallel, caller);
  const bool apart = disaggregated && place_disagg_roles(recipe, caller);
  name_disagg_differences(recipe, constants, caller);
  print_env_as_python(recipe);

  const auto is_on = [](const Node& value) {
    return std::ranges::count(Strings{"1", "true", "yes", "on"}, lower(value.string())) > 0;
  };
  const Node chat = launcher_variable(caller, "ACCURACY_CHAT");
  const std::vector<std::pair<const char*, bool>> layers{
      {"always", true},
      {"apart", apart},
      {"ep", expert_parallel},
      {"ep_apart", expert_parallel && apart},
      {"read_mode", is_on(launcher_variable(caller, "MORIIO_READ_MODE"))},
      {"chat", is_on(chat ? chat : recipe["model"]["env"]["ACCURACY_CHAT"])}};
  Node whole{.kind = Node::Kind::kMap, .where = recipe.where};
  for (const auto& [name, applies] : layers) {
    if (applies) whole.merge(constants[name]);
  }
  whole.merge(recipe);
  return whole;
}

}  // namespace evalbisect
