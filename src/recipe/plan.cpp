#include "recipe/plan.h"

#include <fmt/format.h>

#include "base/http.h"
#include "base/secrets.h"
#include "recipe/checks.h"
#include "recipe/flags.h"
#include "recipe/versions.h"

namespace evalbisect {
namespace {

// Where one role listens, and the variables that say so: HOST, PORT, URL and NAME_PORT.
struct Address {
  PlannedProcess process;
  Environment names;
};

// Where a remote runner puts the role; empty on this machine.
std::string placed_host(const Recipe& recipe, const std::string& role, const Variables& variables,
                        const PlanContext& context) {
  if (context.hosts.contains(role)) return context.hosts.at(role);
  const Node& runner = recipe.tree["runner"];
  if (!runner["ssh"] && !variables.expand_all(runner["slurm"]).boolean()) return "";
  return (role == "router" ? "prefill" : role) + "-host";
}

std::string role_host(const Recipe& recipe, const std::string& role, const Variables& variables,
                      const std::string& placed = "") {
  if (const Node& host = recipe.tree["roles"][role]["host"]) {
    std::string text = variables.expand(host);
    if (text.empty() || text.find_first_of(" /@") != std::string::npos)
      host.fail(fmt::format("'{}' is not a host name or address", text));
    return text;
  }
  if (!placed.empty()) return placed;
  const bool beside_prefill = role == "router" && recipe.engine.profile["router_beside_prefill"].boolean();
  return beside_prefill ? role_host(recipe, "prefill", variables) : "127.0.0.1";
}

Address choose_address(const Recipe& recipe, const std::string& role, const Variables& variables,
                       const PlanContext& context) {
  static const std::map<std::string, int> usual_http{
      {"server", 8000}, {"prefill", 8100}, {"decode", 8200}, {"router", 8000}};
  const Node& section = recipe.tree["roles"][role];
  const Node& ports = recipe.engine.profile["ports"];
  const std::string placed = placed_host(recipe, role, variables, context);
  Address address{{.role = role, .host = role_host(recipe, role, variables, placed)}};
  const auto add_port = [&](const std::string& name, const Node& fixed, int usual, int count) {
    const auto given = variables.expand_all(fixed).integer(1, 65536 - count);
    const int first = given ? *given : context.free_ports ? context.free_ports(role, count) : usual;
    for (int port = first; port < first + count; ++port) address.process.ports.push_back(port);
    address.names[name] = std::to_string(first);
  };
  add_port("PORT", section["port"], ports["http"][role].integer(1, 65535).value_or(usual_http.at(role)), 1);
  Strings named;
  for (const Node& port : ports.entries()) {
    if (port.key == "http" || !port[role]) continue;
    named.push_back(port.key);
    add_port(upper(port.key) + "_PORT", section["ports"][port.key], *port[role].integer(1, 65535),
             port["per_rank"].boolean() ? recipe.layout(role).ranks() : 1);
  }
  section["ports"].allow_keys(named);
  const std::string& host = address.process.host;
  const std::string own = !placed.empty() ? placed : host == "::" ? "::1" : "127.0.0.1";
  address.process.url = http_url(host == "0.0.0.0" || host == "::" ? own : host, address.process.ports[0]);
  address.names.insert({{"HOST", host}, {"URL", address.process.url}, {"ROLE", role}});
  return address;
}

class CommandBuilder {
 public:
  CommandBuilder(const Recipe& recipe, const Variables& variables, PlannedProcess& process)
      : recipe_(recipe), profile_(recipe.engine.profile), variables_(variables), process_(process) {}

  void build(const RoleSettings& settings) {
    const std::string& role = process_.role;
    const Node& command = profile_[role == "router" ? "router" : "serve"];
    add(split_flags(command));
    if (process_.arguments.empty()) command.fail(fmt::format("'{}' must be a command", command.key));
    if (role != "router") add_layout(settings.block_size);
    add(settings.flags);
    if (role == "prefill" || role == "decode") add(split_flags(profile_[role]));
  }

 private:
  void add(const std::vector<Node>& words) {
    for (const Node& word : words) process_.arguments.push_back({variables_.expand(word), word.where});
  }

  void add_layout(const Node& block_size) {
    const Layout layout = recipe_.layout(process_.role);
    const Node& topology = recipe_.tree["topology"];
    const auto add_size = [&](const char* key, std::optional<int> size, bool enabled) {
      const Node& own = topology[process_.role][key];
      if (size) add_setting(key, *size, enabled, (own ? own : topology[key]).where);
    };
    add_size("tp", layout.tp, layout.tp > 1);
    add_size("dcp", layout.dcp, layout.dcp > 1);
    add_size("pp", layout.pp, layout.pp > 1);
    add_size("pcp", layout.pcp, layout.pcp > 1);
    add_size("dp", layout.dp, layout.dp > 1);
    add_size("ep", layout.ep, layout.expert_parallel);
    if (block_size)
      add_setting("block_size", *variables_.expand_all(block_size).integer(1, 1 << 20), true,
                  block_size.where);
  }

  // A flag's name takes the value as the next argument. A list is used as it stands, with ${N} for the value,
  // and only when the setting is in effect.
  void add_setting(const std::string& key, int value, bool enabled, const Position& from) {
    const Node& flag = profile_["flags"][key];
    if (!flag && enabled) {
      throw InputError(from,
                       fmt::format("the {} engine has no flag for '{}'; name one in its profile's 'flags'",
                                   recipe_.engine.name, key));
    }
    const Strings words = flag.is_scalar() ? Strings{flag.text, "${N}"}
                          : enabled        ? flag.strings()
                                           : Strings{};
    for (const std::string& word : words) {
      process_.arguments.push_back(
          {variables_.expand(replace_all(word, "${N}", std::to_string(value)), flag.where), from});
    }
  }

  const Recipe& recipe_;
  const Node& profile_;
  const Variables& variables_;
  PlannedProcess& process_;
};

// The role's sizes, and the profile's own names: each has one value, or one for each role.
void add_profile_variables(Variables& variables, const Recipe& recipe, const std::string& role) {
  const Layout layout = recipe.layout(role);
  variables.set("ROLE_TP", std::to_string(layout.tp.value_or(1)));
  variables.set("ROLE_DP", std::to_string(layout.dp.value_or(1)));
  for (const Node& entry : recipe.engine.profile["variables"].entries()) {
    if (entry.is_map()) entry.allow_keys({"server", "prefill", "decode", "router"});
    if (const Node& value = entry.is_map() ? entry[role] : entry)
      variables.set(entry.key, variables.expand(value));
  }
}

// Variables that evalbisect adds to a server, as the weakest layer.
std::vector<RoleSettings::EnvEntry> launch_env(const Recipe& recipe, const PlanContext& context) {
  std::vector<RoleSettings::EnvEntry> entries;
  const Node& flush = recipe.engine.profile["flush"];
  if (context.flushes && flush.is_map()) {
    for (const Node& entry : flush["env"].entries()) entries.push_back({entry, false});
  }
  for (const std::string& name : context.cache_dir.empty() ? Strings{} : recipe.engine.cache_variables) {
    Node entry = Node::scalar(replace_all(context.cache_dir, "${", "$${") + "/" + lower(name),
                              {"this build's JIT caches"});
    entry.key = name;
    entries.push_back({std::move(entry), false});
  }
  return entries;
}

}  // namespace

Strings PlannedProcess::argv() const {
  Strings words;
  for (const Argument& argument : arguments) words.push_back(argument.text);
  return words;
}

EnvironmentChanges PlannedProcess::env_changes() const {
  EnvironmentChanges changes;
  for (const auto& [name, variable] : env) changes[name] = variable.value;
  return changes;
}

Variables launch_variables(const Recipe& recipe, const PlanContext& context) {
  Environment caller = context.caller;
  caller.insert(recipe.fallback_variables.begin(), recipe.fallback_variables.end());
  Variables variables(std::move(caller));
  const auto offer = [&](const char* name, const std::string& value, const char* why) {
    if (value.empty()) {
      variables.withhold(name, why);
    } else {
      variables.set(name, value);
    }
  };
  offer("SOURCE", context.subject.source, "pass --repo, or give the recipe a 'source'");
  offer("COMMIT", context.subject.commit, "pass --commit, or give the recipe a 'source'");
  offer("CANDIDATE", context.subject.candidate, "pass --candidate, or use `bisect --candidates`");
  variables.set("SCRATCH", context.scratch);
  variables.set("EVALBISECT", context.self);
  variables.set("RECIPE_DIR", recipe.dir.has_filename() ? recipe.dir : recipe.dir.parent_path());
  variables.set("MODEL_NAME", recipe.model);
  return variables;
}

Plan resolve_plan(const Recipe& recipe, const PlanContext& context) {
  Variables variables = launch_variables(recipe, context);
  const Node& model = recipe.tree["model"];
  Plan plan{.image = variables.expand(recipe.tree["image"])};
  plan.model_path = model["path"]
                        ? variables.expand(model["path"])
                        : variables.expand("${MODEL_DIR:-/data/models2}/${MODEL_NAME}", model.where);
  variables.set("MODEL_PATH", plan.model_path);
  if (plan.model_path == kUnknownModelPath) {
    plan.obstacles.push_back(model["path"].where.str() +
                             ": the file names no model; export MODEL_PATH, or pass --set model.path=PATH");
  }
  const std::set<std::string> versions = choose_versions(recipe, context, variables, plan);

  for (const std::string& role : recipe.roles()) {
    if (const std::string placed = placed_host(recipe, role, variables, context); !placed.empty())
      variables.set(upper(role) + "_IP", placed);
  }
  std::vector<Address> addresses;
  for (const std::string& role : recipe.roles())
    addresses.push_back(choose_address(recipe, role, variables, context));
  for (const Address& address : addresses) {
    for (const auto& [name, value] : address.names)
      variables.set(upper(address.process.role) + "_" + name, value);
  }
  for (Address& address : addresses) {
    PlannedProcess& process = address.process;
    Variables own = variables;
    for (const auto& [name, value] : address.names) own.set(name, value);
    add_profile_variables(own, recipe, process.role);
    RoleSettings settings = collect_settings(recipe, process.role, versions);
    if (process.role != "router") {
      const auto added = launch_env(recipe, context);
      settings.env.insert(settings.env.begin(), added.begin(), added.end());
    }
    CommandBuilder(recipe, own, process).build(settings);
    process.env = resolve_env(settings.env, own, process.role, plan.warnings);
    register_settings(process.argv());
    for (const auto& [name, variable] : process.env) register_variable(name, variable.value.value_or(""));
    plan.processes.push_back(std::move(process));
  }
  check_plan(recipe, plan);
  return plan;
}

}  // namespace evalbisect
