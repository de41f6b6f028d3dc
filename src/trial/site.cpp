#include "trial/site.h"

#include <fmt/format.h>

#include "recipe/flags.h"
#include "runner/delivery.h"

namespace evalbisect {
namespace {

constexpr int64_t kMostGpus = 4096;

// The product of the sizes that the profile's `gpus` lists.
int gpus_by_flags(const Node& factors, const Strings& argv) {
  int64_t gpus = 1;
  for (const Node& factor : factors.items()) {
    if (factor.is_map()) factor.allow_keys({"flag", "unless"});
    if (factor.is_map() && find_flag(argv, factor["unless"].strings())) continue;
    const auto use = find_flag(argv, (factor.is_map() ? factor.require("flag") : factor).strings());
    if (use)
      gpus = std::min(kMostGpus, gpus * std::clamp<int64_t>(parse_int(use->value).value_or(1), 1, kMostGpus));
  }
  return static_cast<int>(gpus);
}

// For when there is no target yet, or none is needed: the counts do not depend on what is tested.
FleetSize fleet_size(const Recipe& recipe) {
  PlanContext context = preview_context({});
  context.subject = {"/source", "commit", "candidate"};
  return size_for(runner_settings(recipe), demands_of(recipe, resolve_plan(recipe, context)));
}

bool image_is_under_test(const Recipe& recipe) {
  const std::string& name = recipe.tree["image"].text;
  return contains(name, "${COMMIT") || contains(name, "${CANDIDATE");
}

// The fleet must outlive the use of its host.
struct BuildHost {
  explicit BuildHost(const Recipe& recipe) {
    const RunnerSettings settings = runner_settings(recipe);
    if (!settings.build_on_host || !settings.remote()) return;
    fleet = open_fleet(settings, fleet_size(recipe));
    host = fleet->members().front().host;
  }

  std::shared_ptr<Fleet> fleet;
  Host host;
};

}  // namespace

RunnerSettings runner_settings(const Node& runner, const Variables& variables) {
  Node section = runner;
  for (Node& entry : section.children) {
    if (!entry.key.ends_with("_options") || !entry.is_scalar()) continue;
    entry.children = split_flags(entry);
    entry.kind = Node::Kind::kList;
  }
  return read_runner_settings(variables.expand_all(std::move(section)));
}

RunnerSettings runner_settings(const Recipe& recipe) {
  return runner_settings(recipe.tree["runner"], launch_variables(recipe, {.caller = current_environment()}));
}

std::vector<Demand> demands_of(const Recipe& recipe, const Plan& plan) {
  const RunnerSettings settings = runner_settings(recipe);
  const Node& rule = recipe.engine.profile["gpus"];
  const bool needs_gpus = settings.gpus.value_or(rule.is_list() || rule.boolean());
  std::vector<Demand> demands;
  for (const PlannedProcess& process : plan.processes) {
    Demand& demand = demands.emplace_back(Demand{process.role, process.role != "router"});
    if (!demand.is_server || !needs_gpus) continue;
    demand.gpus = settings.gpus_per_server.value_or(rule.is_list() ? gpus_by_flags(rule, process.argv())
                                                                   : recipe.layout(process.role).ranks());
    for (const auto& [name, value] : process.env_changes()) {
      if (value && is_gpu_mask(name)) demand.masks[name] = *value;
    }
  }
  return demands;
}

std::string hardware_kind(const Recipe& recipe) {
  const RunnerSettings settings = runner_settings(recipe);
  return open_fleet(settings, settings.slurm ? fleet_size(recipe) : FleetSize{})->kind();
}

std::string image_of(const Recipe& recipe, const Target& target) {
  if (runner_settings(recipe).container == "none") return "";
  return launch_variables(recipe, preview_context(target)).expand(recipe.tree["image"]);
}

Image provide_recipe_image(const Host& host, const Recipe& recipe, const std::string& name) {
  try {
    return provide_image(host, runner_settings(recipe), name);
  } catch (const NoSuchImage& missing) {
    if (image_is_under_test(recipe)) throw BuildFailed(missing.what());
    throw;
  }
}

ContainerSpec container_for(const Image& image, const Recipe& recipe) {
  const RunnerSettings settings = runner_settings(recipe);
  ContainerSpec container{image.runtime, image.id, settings.run_options, settings.mounts};
  if (contains(dump_json(recipe.tree.to_json()), "RECIPE_DIR"))
    container.inputs.push_back(launch_variables(recipe, {}).expand("${RECIPE_DIR}", {}));
  return container;
}

void place_build(BuildSpec& spec, const Recipe& recipe, const Target& target) {
  if (spec.command.empty()) return;
  const std::string name = image_of(recipe, target);
  if (!name.empty()) {
    // A search asks about many commits, and must not pull the image of each to do so.
    spec.toolchain = [recipe, name] {
      return image_is_under_test(recipe) ? name
                                         : provide_recipe_image(BuildHost(recipe).host, recipe, name).digest;
    };
  }
  spec.start = [recipe, name](ProcessSpec process, const fs::path& log) {
    const Host host = BuildHost(recipe).host;
    if (!name.empty()) {
      process.container = container_for(provide_recipe_image(host, recipe, name), recipe);
      process.container.inputs.push_back(process.command.cwd);
    }
    auto build = std::make_unique<Supervised>(host, log);
    if (!shares_folder(*build, process.command.cwd.parent_path())) {
      throw std::runtime_error(
          fmt::format("runner.build_on is host, but {} does not share the store's file system", host.name));
    }
    build->start(process);
    return build;
  };
}

}  // namespace evalbisect
