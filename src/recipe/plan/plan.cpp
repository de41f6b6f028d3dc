#include "recipe/plan/plan.h"

#include <fmt/format.h>

#include "base/process.h"
#include "base/secrets.h"
#include "recipe/plan/addresses.h"
#include "recipe/plan/checks.h"
#include "recipe/plan/shared_gpus.h"
#include "recipe/plan/versions.h"
#include "recipe/recipe.h"
#include "recipe/sources.h"

namespace evalbisect {
namespace {

// Those that apply to this launch, after the variables that evalbisect adds to a server as the weakest layer.
std::vector<Setting> settings_in_effect(const Experiment& experiment, const Service& service,
                                        const std::set<std::string>& versions, const PlanContext& context) {
  const Engine& engine = experiment.engine;
  std::vector<Setting> settings;
  if (service.is_server() && context.flushes) settings = engine.flush_env;
  if (service.is_server() && experiment.runner.share_gpus)
    std::ranges::copy(engine.shared_gpu.env, std::back_inserter(settings));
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

std::vector<Text> arguments_of(const Engine& engine, const Service& service, int node,
                               const std::vector<Setting>& settings, const Variables& variables) {
  if (node > 0 && !service.follower_command.empty()) return service.follower_command;
  std::vector<Text> words = service.command;
  std::ranges::copy(service.layout_flags, std::back_inserter(words));
  std::ranges::copy(node == 0 ? service.leader_flags : service.follower_flags, std::back_inserter(words));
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
  return words;
}

// In a router's command, a flag whose values name a worker's URL is repeated for each worker of that role.
void expand_arguments(PlannedProcess& process, const std::vector<Text>& words, const Variables& variables,
                      const Plan& plan, const std::vector<Environment>& names) {
  for (auto first = words.begin(); first != words.end();) {
    const std::span group(
        first, std::find_if(first + 1, words.end(), [](const Text& word) { return is_flag(word.text); }));
    const auto add = [&](const Variables& values) {
      for (const Text& word : group) process.arguments.push_back({values.expand(word), word.from});
    };
    const auto names_role = [&](const char* role) {
      return std::ranges::any_of(group, [&](const Text& word) {
        return contains(word.text, "${" + variable_prefix(role) + "URL}");
      });
    };
    add(variables);
    first += std::ssize(group);
    if (process.kind != Service::Kind::kRouter || !is_flag(group[0].text) ||
        names_role("prefill") == names_role("decode"))
      continue;
    for (const PlannedProcess& peer : plan.workers()) {
      if (peer.worker == 0 || !names_role(peer.role.c_str())) continue;
      Variables values = variables;
      name_peer(values, peer.role, names[&peer - plan.processes.data()]);
      add(values);
    }
  }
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
  for (const auto& [key, variable] : env) changes[key] = variable.value;
  return changes;
}

bool PlannedProcess::mentions(const std::string& text) const {
  return contains(join(argv(), " "), text) || std::ranges::any_of(env, [&](const auto& variable) {
           return contains(variable.second.value.value_or(""), text);
         });
}

const PlannedProcess& Plan::front() const { return *(processes.end() - 1 - processes.back().node); }

const PlannedProcess& Plan::decoder() const {
  return *std::ranges::find_if(processes, [](const PlannedProcess& process) {
    return process.is_server() && process.kind != Service::Kind::kPrefill;
  });
}

int Plan::last_turn() const {
  return std::ranges::max(processes | std::views::transform(&PlannedProcess::turn));
}

bool Plan::has_several_workers() const {
  return std::ranges::any_of(processes, [](const PlannedProcess& process) { return process.worker > 0; });
}

Environment dependency_variables(const Experiment& experiment, const Environment& folders) {
  Environment variables;
  Strings packages;
  for (const auto& [name, record] : resolve_sources(experiment)) {
    if (record.submodule) continue;
    const std::string prefix = variable_prefix(name);
    const Source* source = experiment.find_source(name);
    const std::string folder = folders.contains(name) ? folders.at(name)
                               : record.repo.empty()  ? "/packages/" + name
                                                      : record.repo;
    variables[prefix + "SOURCE"] = folder;
    variables[prefix + "COMMIT"] = variables[prefix + "VERSION"] =
        record.revision.empty() ? "unknown" : record.revision;
    if (source == nullptr || source->package) packages.push_back(folder);
  }
  // An empty entry of a search path would mean the current folder.
  if (!experiment.packages.install.command.empty())
    variables["PACKAGES"] = packages.empty() ? "/dev/null" : join(packages, ":");
  return variables;
}

PlanContext preview_context(const Experiment& experiment) {
  const bool installs = experiment.pins.repo.empty() && !experiment.pins.candidate.empty();
  PlanContext context{current_environment(), installs ? "/checkout" : experiment.pins.repo, "/tmp",
                      self_path()};
  context.dependencies = dependency_variables(experiment);
  return context;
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
  for (const auto& [name, value] : context.dependencies) variables.set(name, value);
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
  const std::vector<Environment> addresses = plan_addresses(plan, experiment, variables, context);
  for (size_t index = 0; index < addresses.size(); ++index) {
    PlannedProcess& process = plan.processes[index];
    const Service& service = experiment.service(process.role);
    Variables own = variables;
    for (const auto& [name, value] : addresses[index]) own.set(name, value);
    own.set("ROLE_TP", std::to_string(service.layout.tp.value_or(1)));
    own.set("ROLE_DP", std::to_string(service.layout.dp.value_or(1)));
    for (const auto& [name, value] : service.variables) own.set(name, own.expand(value));
    const std::vector<Setting> settings = settings_in_effect(experiment, service, versions, context);
    expand_arguments(process, arguments_of(experiment.engine, service, process.node, settings, own), own,
                     plan, addresses);
    // The built-in router is evalbisect itself, which the host has and the image has not.
    if (service.image.text != "none" && process.arguments[0].text != context.self)
      process.image = service.image.text.empty() ? plan.image : variables.expand(service.image);
    if (process.node == 0) process.health = service.health;
    if (service.kind == Service::Kind::kSide || (process.node > 0 && !service.follower_command.empty()))
      process.turn = 0;
    resolve_env(process, settings, own, plan.warnings);
    register_settings(process.argv());
    register_settings(process.env_changes());
  }
  if (experiment.runner.share_gpus) share_gpus(experiment, plan);
  check_plan(experiment, plan);
  plan.variables = std::move(variables);
  return plan;
}

}  // namespace evalbisect
