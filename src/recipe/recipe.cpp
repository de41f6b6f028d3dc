#include "recipe/recipe.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "recipe/models.h"

namespace evalbisect {
namespace {

constexpr int kLargestParallelSize = 4096;

void check_role_sections(const Node& roles) {
  roles.allow_keys({"server", "prefill", "decode", "router"});
  for (const Node& role : roles.entries()) {
    role.allow_keys(role.key == "router" ? Strings{"flags", "env", "host", "port", "ports"}
                                         : Strings{"flags", "env", "block_size", "host", "port", "ports"});
  }
}

// `eval`, `gate`, `expect` and `runner` are checked by those who read them.
void check_recipe_keys(const Node& tree) {
  tree.allow_keys(
      {"name",       "description", "model",    "engine",         "transfer", "vendor",   "image",
       "source",     "build",       "watch",    "topology",       "flags",    "env",      "block_size",
       "roles",      "vendors",     "eval",     "gate",           "expect",   "timeouts", "matrix",
       "variations", "runner",      "versions", "engine_version", "caveats"});
  tree["source"].allow_keys({"repo", "commit"});
  tree["build"].allow_keys({"command", "inputs", "timeout", "env"});
  if (tree["build"]) tree["build"].require("command");
  tree["timeouts"].allow_keys({"startup", "stall"});
  tree["watch"].strings();
  const Node& topology = tree["topology"];
  topology.allow_keys({"mode", "tp", "dcp", "dp", "ep", "pp", "pcp", "prefill", "decode", "allow_mismatch"});
  for (const char* role : {"prefill", "decode"})
    topology[role].allow_keys({"tp", "dcp", "dp", "ep", "pp", "pcp"});
  check_role_sections(tree["roles"]);
  tree["vendors"].allow_keys({"amd", "nvidia"});
  for (const char* key : {"vendors", "versions"}) {
    for (const Node& layer : tree[key].entries()) {
      layer.allow_keys({"flags", "env", "block_size", "roles"});
      layer["roles"].allow_keys({"server", "prefill", "decode", "router"});
      for (const Node& role : layer["roles"].entries()) role.allow_keys({"flags", "env", "block_size"});
    }
  }
}

}  // namespace

Strings Recipe::server_roles() const {
  return disaggregated ? Strings{"prefill", "decode"} : Strings{"server"};
}

Strings Recipe::roles() const {
  return disaggregated ? Strings{"prefill", "decode", "router"} : Strings{"server"};
}

Layout Recipe::layout(const std::string& role) const { return read_layout(tree["topology"], role); }

Layout read_layout(const Node& topology, const std::string& role) {
  const auto given = [&](const char* key) -> const Node& {
    return topology[role][key] ? topology[role][key] : topology[key];
  };
  const auto size = [&](const char* key) { return given(key).integer(1, kLargestParallelSize); };
  Layout layout{.tp = size("tp"), .dcp = size("dcp"), .dp = size("dp"), .pp = size("pp"), .pcp = size("pcp")};
  const Node& ep = given("ep");
  const bool is_switch = ep && !parse_double(ep.text);
  layout.ep = !is_switch ? size("ep") : ep.boolean() ? std::optional(layout.tp.value_or(1)) : std::nullopt;
  layout.expert_parallel = is_switch ? ep.boolean() : layout.ep > 1;
  return layout;
}

std::string Recipe::launch_key() const {
  Node launch = tree;
  for (const char* key : {"description", "eval", "gate", "expect", "watch", "caveats"}) launch.erase(key);
  const nlohmann::json sorted = launch.to_json();
  return dir.string() + "\n" + dump_json(sorted);
}

Recipe read_recipe(Node tree, const fs::path& dir, Axes axes, const std::string& machine_vendor) {
  register_settings(tree.to_json());
  check_recipe_keys(tree);
  const Node& model = tree.require("model");
  check_model(model);
  const Node& engine = tree["engine"] ? tree["engine"] : model["engine"];
  if (!engine) {
    tree.fail("neither the recipe nor its model names an 'engine'; the built-in ones are " +
              join(builtin_engine_names(), ", "));
  }
  Recipe recipe{.name = tree["name"].string("recipe"), .axes = std::move(axes), .dir = dir};
  recipe.model = model["model"].string(model["path"].string());
  recipe.vendor = tree["vendor"].one_of({"amd", "nvidia"}, machine_vendor);
  recipe.engine = read_engine(engine, tree["transfer"], recipe.vendor);
  const Node& topology = tree["topology"];
  recipe.disaggregated = topology["mode"].one_of({"1p1d", "aggregated"}) == "1p1d";
  if (!topology["mode"] && (topology["prefill"] || topology["decode"] || tree["transfer"] ||
                            tree["roles"]["prefill"] || tree["roles"]["decode"])) {
    (topology ? topology : tree)
        .fail(
            "the recipe has settings for prefill and decode, so it must say 'topology.mode': 1p1d or "
            "aggregated");
  }
  if (recipe.disaggregated && !recipe.engine.profile["router"])
    engine.fail("1P1D needs a 'router' command in the engine's profile");
  recipe.tree = std::move(tree);
  for (const std::string& role : recipe.server_roles()) recipe.layout(role);
  return recipe;
}

}  // namespace evalbisect
