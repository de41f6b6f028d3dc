#include "recipe/plan/plan.h"

#include <fmt/format.h>

#include "base/http.h"
#include "base/process.h"
#include "base/secrets.h"
#include "recipe/plan/checks.h"
#include "recipe/plan/versions.h"
#include "recipe/recipe.h"
#include "recipe/yaml/node.h"

namespace evalbisect {
namespace {

// Where a remote runner puts the role; empty on this machine.
std::string placed_host(const Experiment& experiment, const Service& service, const PlanContext& context) {
  if (context.hosts.contains(service.name)) return context.hosts.at(service.name);
  return experiment.runner.remote() ? (service.is_server() ? service : experiment.services[0]).name + "-host"
                                    : "";
}

std::string host_of(const Experiment& experiment, const Service& service, const Variables& variables,
                    const std::string& placed) {
  if (!service.host.text.empty()) {
    std::string text = variables.expand(service.host);
    if (text.empty() || text.find_first_of(" /@") != std::string::npos)
      throw InputError(service.host.from, fmt::format("'{}' is not a host name or address", text));
    return text;
  }
  if (!placed.empty()) return placed;
  const bool beside_prefill = !service.is_server() && experiment.engine.router_beside_prefill;
  return beside_prefill ? host_of(experiment, experiment.services[0], variables, "") : "127.0.0.1";
}

int whole_number(const Text& text, const Variables& variables, int most) {
  return *Node::scalar(variables.expand(text), text.from).integer(1, most);
}

// Fills in where the process listens, and gives the variables that say so: HOST, PORT, URL and NAME_PORT.
Environment choose_address(PlannedProcess& process, const Experiment& experiment, const Service& service,
                           const Variables& variables, const PlanContext& context) {
  const std::string placed = placed_host(experiment, service, context);
  process.host = host_of(experiment, service, variables, placed);
  Environment names{{"HOST", process.host}, {"ROLE", service.name}};
  for (const Port& port : service.ports) {
    const int first = !port.fixed.text.empty() ? whole_number(port.fixed, variables, 65536 - port.count)
                      : context.free_ports     ? context.free_ports(service.name, port.count)
                                               : port.usual;
    for (int number = first; number < first + port.count; ++number) process.ports.push_back(number);
    names[port.variable] = std::to_string(first);
  }
  const std::string own = !placed.empty() ? placed : process.host == "::" ? "::1" : "127.0.0.1";
  names["URL"] = process.url =
      http_url(process.host == "0.0.0.0" || process.host == "::" ? own : process.host, process.ports[0]);
  return names;
}

// Those that apply to this launch, after the variables that evalbisect adds to a server as the weakest layer.
std::vector<Setting> settings_in_effect(const Engine& engine, const Service& service,
                                        const std::set<std::string>& versions, const PlanContext& context) {
  std::vector<Setting> settings;
  if (service.is_server() && context.flushes) settings = engine.flush_env;
  for (const std::string& name :
       service.is_server() && !context.cache_dir.empty() ? engine.cache_variables : Strings()) {
    settings.push_back({.kind = Setting::Kind::kEnv,
                        .name = name,
                        .value = replace_all(context.cache_dir, "${", "$${") + "/" + lower(name),
                        .from = {"this build's JIT caches"}});
  }
  std::ranges::copy_if(service.settings, std::back_inserter(settings), [&](const Setting& setting) {
    return setting.versions.empty() || versions.contains(setting.versions);
  });
  return settings;
}

std::vector<Text> arguments_of(const Engine& engine, const Service& service,
                               const std::vector<Setting>& settings, const Variables& variables) {
  std::vector<Text> words = service.command;
  words.insert(words.end(), service.layout_flags.begin(), service.layout_flags.end());
  const auto reversed = settings | std::views::reverse;
  const auto block_size = std::ranges::find(reversed, Setting::Kind::kBlockSize, &Setting::kind);
  if (block_size != reversed.end() && block_size->value && service.is_server()) {
    const int size = whole_number({*block_size->value, block_size->from}, variables, 1 << 20);
    if (engine.block_size_flag.empty()) {
      throw InputError(
          block_size->from,
          fmt::format("the {} engine has no flag for 'block_size'; name one in its profile's 'flags'",
                      engine.name));
    }
    for (const std::string& word : engine.block_size_flag)
      words.push_back({replace_all(word, "${N}", std::to_string(size)), block_size->from});
  }
  for (const Setting& setting : settings) {
    if (setting.kind == Setting::Kind::kArgument) words.push_back({*setting.value, setting.from});
  }
  words.insert(words.end(), service.role_flags.begin(), service.role_flags.end());
  for (Text& word : words) word.text = variables.expand(word);
  return words;
}

void resolve_env(PlannedProcess& process, const std::vector<Setting>& settings, const Variables& variables,
                 Strings& warnings) {
  std::map<std::string, const Setting*> strongest;
  for (const Setting& setting : settings) {
    if (setting.kind != Setting::Kind::kEnv) continue;
    const Setting* weaker = std::exchange(strongest[setting.name], &setting);
    if (weaker != nullptr && !weaker->value && setting.value) {
      throw InputError(setting.from, fmt::format("{} is set for {}, but {} says that it must be unset",
                                                 setting.name, process.role, weaker->from.str()));
    }
  }
  for (const auto& [name, setting] : strongest) {
    Variable& variable = process.env[name] = {setting->value, setting->from};
    if (variable.value) variable.value = variables.expand(*variable.value, variable.from);
    const auto inherited = variables.caller().find(name);
    if (inherited == variables.caller().end()) continue;
    if (!variable.value) {
      throw InputError(
          variable.from,
          fmt::format("{0} must be unset for {1}, but the caller's environment sets it; run `unset {0}`",
                      name, process.role));
    }
    // A value built on the caller's own, such as "lib:${PYTHONPATH}", is meant to replace it.
    if (!setting->yields_to_caller || contains(*setting->value, "${" + name) ||
        variable.value == inherited->second)
      continue;
    warnings.push_back(
        fmt::format("{}: {} comes from the caller's environment instead", variable.from.str(), name));
    variable = {inherited->second, {"the caller's environment"}};
  }
}

}  // namespace

Strings PlannedProcess::argv() const {
  Strings words;
  for (const Text& argument : arguments) words.push_back(argument.text);
  return words;
}

EnvironmentChanges PlannedProcess::env_changes() const {
  EnvironmentChanges changes;
  for (const auto& [name, variable] : env) changes[name] = variable.value;
  return changes;
}

PlanContext preview_context(const Experiment& experiment) {
  const bool installs = experiment.pins.repo.empty() && !experiment.pins.candidate.empty();
  return {current_environment(), installs ? "/checkout" : experiment.pins.repo, "/tmp", self_path()};
}

Variables launch_variables(const Experiment& experiment, const PlanContext& context) {
  Environment caller = context.caller;
  caller.insert(experiment.recipe.variables.begin(), experiment.recipe.variables.end());
  Variables variables(std::move(caller));
  const auto offer = [&](const char* name, const std::string& value, const char* why) {
    value.empty() ? variables.withhold(name, why) : variables.set(name, value);
  };
  offer("SOURCE", context.source, "pass --repo, or give the recipe a 'source'");
  offer("COMMIT", experiment.pins.commit, "pass --commit, or give the recipe a 'source'");
  offer("CANDIDATE", experiment.pins.candidate, "pass --candidate, or use `bisect --candidates`");
  const fs::path dir = experiment.recipe.dir;
  variables.set("SCRATCH", context.scratch);
  variables.set("EVALBISECT", context.self);
  variables.set("RECIPE_DIR", dir.has_filename() ? dir : dir.parent_path());
  variables.set("MODEL_NAME", experiment.model);
  return variables;
}

Plan resolve_plan(const Experiment& experiment, const PlanContext& context) {
  Variables variables = launch_variables(experiment, context);
  Plan plan{.model_path = variables.expand(experiment.model_path),
            .image = variables.expand(experiment.image)};
  variables.set("MODEL_PATH", plan.model_path);
  if (plan.model_path == kUnknownModelPath)
    plan.obstacles.push_back(experiment.model_path.from.str() +
                             ": the file names no model; export MODEL_PATH, or pass --set model.path=PATH");
  const std::set<std::string> versions = choose_versions(experiment, variables, plan.obstacles);
  for (const Service& service : experiment.services) {
    if (const std::string placed = placed_host(experiment, service, context); !placed.empty())
      variables.set(upper(service.name) + "_IP", placed);
  }
  std::vector<Environment> addresses;
  for (const Service& service : experiment.services) {
    PlannedProcess& process = plan.processes.emplace_back(PlannedProcess{service.name, service.kind});
    addresses.push_back(choose_address(process, experiment, service, variables, context));
  }
  for (const Environment& address : addresses) {
    for (const auto& [name, value] : address) variables.set(upper(address.at("ROLE")) + "_" + name, value);
  }
  for (size_t index = 0; index < addresses.size(); ++index) {
    const Service& service = experiment.services[index];
    PlannedProcess& process = plan.processes[index];
    Variables own = variables;
    for (const auto& [name, value] : addresses[index]) own.set(name, value);
    own.set("ROLE_TP", std::to_string(service.layout.tp.value_or(1)));
    own.set("ROLE_DP", std::to_string(service.layout.dp.value_or(1)));
    for (const auto& [name, value] : service.variables) own.set(name, own.expand(value));
    const std::vector<Setting> settings = settings_in_effect(experiment.engine, service, versions, context);
    process.arguments = arguments_of(experiment.engine, service, settings, own);
    resolve_env(process, settings, own, plan.warnings);
    register_settings(process.argv());
    register_settings(process.env_changes());
  }
  check_plan(experiment, plan);
  return plan;
}

}  // namespace evalbisect
