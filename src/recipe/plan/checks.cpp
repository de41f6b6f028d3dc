#include "recipe/plan/checks.h"

#include <fmt/format.h>

#include <set>

#include "base/json.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

bool looks_like_json(std::string_view value) {
  const bool is_template =
      value.starts_with("{{") || value.starts_with("{%") || value.starts_with("{#");  // Jinja
  return (value.starts_with('{') && !is_template) || value.starts_with("[\"") || value.starts_with("[{");
}

void check_json_arguments(const PlannedProcess& process, const Strings& json_flags) {
  std::string flag;
  for (const Text& argument : process.arguments) {
    std::string value = argument.text;
    if (is_flag(value)) {
      const size_t equals = value.find('=');
      flag = value.substr(0, equals);
      if (equals == std::string::npos) continue;
      value.erase(0, equals + 1);
    }
    const std::string owner = std::exchange(flag, {});
    // With no flag before it, an argument may be a script for an interpreter.
    if (owner.empty() || owner == "-c") continue;
    if (!looks_like_json(value) && std::ranges::count(json_flags, canonical_flag(owner)) == 0) continue;
    try {
      parse_json(value, {"", 1});
    } catch (const InputError& error) {
      throw InputError(argument.from, fmt::format("the value of {} is {}, in: {}", owner, error.what(),
                                                  one_line(value, 120)));
    }
  }
}

// A setting's value in one process, and the line responsible.
Variable setting_of(const PlannedProcess& process, const Strings& spellings) {
  if (!spellings[0].starts_with('-')) {
    const auto found = process.env.find(spellings[0]);
    return found == process.env.end() ? Variable{} : found->second;
  }
  const auto use = find_flag(process.argv(), spellings);
  if (!use || use->value == "auto") return {};
  return {use->value, process.arguments[use->index].from};
}

void check_shared_settings(const Engine& engine, const PlannedProcess& prefill,
                           const PlannedProcess& decode) {
  for (const Strings& spellings : engine.must_match) {
    const Variable ours = setting_of(prefill, spellings);
    const Variable theirs = setting_of(decode, spellings);
    if (ours.value == theirs.value) continue;
    const auto describe = [](const Variable& v) {
      return v.value ? fmt::format("'{}' ({})", *v.value, v.from.str()) : "none";
    };
    throw InputError(
        (theirs.value ? theirs : ours).from,
        fmt::format("prefill and decode must share {0}, but prefill has {1} and decode has {2}; to launch "
                    "anyway, add {0} to topology.allow_mismatch",
                    spellings[0], describe(ours), describe(theirs)));
  }
}

void check_ports(const Experiment& experiment, const Plan& plan) {
  std::map<std::pair<std::string, int>, std::string> users;
  for (const PlannedProcess& process : plan.processes) {
    for (const int port : process.ports) {
      const auto [first, fresh] = users.emplace(std::pair(process.address, port), process.name);
      if (fresh) continue;
      const Service& service = experiment.service(process.role);
      throw InputError(
          service.ports[0].fixed.text.empty() ? service.command[0].from : service.ports[0].fixed.from,
          fmt::format("{} and {} would both use port {} on {}", first->second, process.name, port,
                      process.address));
    }
  }
}

// Engines obey the last of a repeated flag, so the recipe's layout would not be the one that runs.
void check_overridden_settings(const Engine& engine, const PlannedProcess& process, Strings& warnings) {
  const Strings argv = process.argv();
  for (const std::string& flag : engine.size_flags) {
    const auto last = find_flag(argv, {flag});
    if (!last) continue;
    const auto earlier =
        find_flag({argv.begin(), argv.begin() + static_cast<ptrdiff_t>(last->index)}, {flag});
    if (!earlier || earlier->value == last->value) continue;
    warnings.push_back(fmt::format("{}: {} {} overrides the {} from {}",
                                   process.arguments[last->index].from.str(), flag, last->value,
                                   earlier->value, process.arguments[earlier->index].from.str()));
  }
}

}  // namespace

void check_plan(const Experiment& experiment, Plan& plan) {
  for (const PlannedProcess& process : plan.processes) {
    check_json_arguments(process, experiment.engine.json_flags);
    check_overridden_settings(experiment.engine, process, plan.warnings);
  }
  check_ports(experiment, plan);
  for (const Service& server : experiment.servers()) {
    if (server.nodes > 1 && !experiment.runner.remote() && !contains(server.host.text, ","))
      plan.warnings.push_back(fmt::format(
          "{}'s {} nodes all run on this machine; set runner.ssh or runner.slurm to give each a host",
          server.name, server.nodes));
  }
  if (experiment.disaggregated())
    check_shared_settings(experiment.engine, plan.first_server(), plan.decoder());
  for (const Strings& more : {experiment.recipe.layout_warnings, experiment.recipe.warnings, plan.obstacles})
    plan.warnings.insert(plan.warnings.end(), more.begin(), more.end());
  std::set<std::string> seen;
  std::erase_if(plan.warnings, [&](const std::string& warning) { return !seen.insert(warning).second; });
}

}  // namespace evalbisect
