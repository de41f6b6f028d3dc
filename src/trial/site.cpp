#include "trial/site.h"

#include <fmt/format.h>

#include <span>

#include "model/names.h"
#include "runner/delivery.h"
#include "runner/installation.h"

namespace evalbisect {
namespace {

constexpr const char* kNoTree = "/no/checkout";

int gpus_by_flags(const std::vector<GpuFactor>& factors, const Strings& argv) {
  constexpr int64_t kMostGpus = 4096;
  int64_t gpus = 1;
  for (const GpuFactor& factor : factors) {
    const auto use = find_flag(argv, factor.unless) ? std::nullopt : find_flag(argv, factor.spellings);
    if (use)
      gpus = std::min(kMostGpus, gpus * std::clamp<int64_t>(parse_int(use->value).value_or(1), 1, kMostGpus));
  }
  return static_cast<int>(gpus);
}

// The first server claims as many GPUs as the largest needs, for them all.
void pool_gpus(std::vector<Demand>& demands) {
  const auto first = std::ranges::find(demands, true, &Demand::is_server);
  for (Demand& demand : std::span(first + 1, demands.end())) {
    if (!demand.is_server) continue;
    first->gpus = std::max(first->gpus, demand.gpus);
    demand = {.name = demand.name, .is_server = false, .shares_gpus = true};
  }
}

// Servers that name nothing in the tree can only run what the build has put elsewhere.
void watch_installation(BuildSpec& spec, const Experiment& experiment) {
  const Source* source = experiment.find_source(spec.name);
  const bool is_named = spec.name.empty() ? runs_from_tree(experiment)
                                          : source == nullptr || source->package ||
                                                contains(dump_json(experiment.recipe.text),
                                                         variable_prefix(spec.name) + "SOURCE");
  spec.installs_elsewhere =
      (experiment.build.exclusive && (spec.name.empty() || source != nullptr)) || !is_named;
  if (experiment.runner.remote()) return;
  spec.stamp_outside = [experiment] {
    std::string stamps = hash_of_programs({{"python3"}}, true);  // A wrapper may hide that it runs Python.
    for (const PlannedProcess& process : plan_without_tree(experiment).processes)
      stamps += hash_of_programs({process.argv(), process.env_changes()}, true);
    return stamps;
  };
}

// The process keeps its fleets, so the host stays valid.
Host build_host(const Experiment& experiment) {
  return experiment.runner.build_on_host && experiment.runner.remote()
             ? fleet_for(experiment)->members().front().host
             : Host();
}

}  // namespace

std::vector<Demand> demands_of(const Experiment& experiment, const Plan& plan) {
  const Engine& engine = experiment.engine;
  std::vector<Demand> demands;
  const Strings hosts = split(experiment.pins.machine, ',');
  auto host = hosts.begin();
  for (const PlannedProcess& process : plan.processes) {
    const Service& service = experiment.service(process.role);
    Demand& demand = demands.emplace_back(Demand{process.name, process.is_server()});
    if (!demand.is_server) continue;
    if (host != hosts.end()) demand.host = trim(*host++);
    if (service.nodes > 1 && experiment.runner.remote())
      demand.worker = service.process_name(process.worker, 0);
    if (!experiment.runner.gpus.value_or(engine.needs_gpus || experiment.runner.share_gpus)) continue;
    const PlannedProcess& leader = *(&process - process.node);
    const int of_worker = experiment.runner.gpus_per_server.value_or(
        engine.gpu_factors.empty() ? service.layout.ranks()
                                   : gpus_by_flags(engine.gpu_factors, leader.argv()));
    demand.gpus = (of_worker + service.nodes - 1) / service.nodes;
    for (const auto& [name, value] : process.env_changes()) {
      if (value && is_gpu_mask(name)) demand.masks[name] = *value;
    }
  }
  if (experiment.runner.share_gpus) pool_gpus(demands);
  return demands;
}

Plan plan_without_tree(Experiment experiment) {
  experiment.version_conditions.clear();
  PlanContext context = preview_context(experiment);
  context.source = kNoTree;
  return resolve_plan(experiment, context);
}

Strings launch_warnings(const Experiment& experiment, const Plan& plan) {
  Strings warnings = plan.warnings;
  const bool apart = !image_of(experiment, experiment.image).empty() ||
                     (experiment.runner.remote() && !experiment.runner.build_on_host);
  if (!experiment.build.command.empty() && apart && !runs_from_tree(experiment))
    warnings.push_back(
        experiment.label() +
        ": the servers name nothing in ${SOURCE}, and only what the build leaves there reaches another "
        "container or host");
  return warnings;
}

bool runs_from_tree(const Experiment& experiment) {
  return std::ranges::any_of(plan_without_tree(experiment).processes, [](const PlannedProcess& process) {
    const Strings argv = process.argv();
    return contains(dump_json({argv, process.env_changes()}), kNoTree) ||
           (contains(argv[0], "/") && !argv[0].starts_with('/'));
  });
}

std::shared_ptr<Fleet> fleet_for(const Experiment& experiment) {
  const Plan plan = resolve_plan(experiment, preview_context(experiment));
  return open_fleet(experiment.runner, size_for(experiment.runner, demands_of(experiment, plan)));
}

std::string image_of(const Experiment& experiment, const Text& image) {
  return experiment.runner.container == "none" || image.text == "none"
             ? ""
             : launch_variables(experiment, preview_context(experiment)).expand(image);
}

Image provide_recipe_image(const Host& host, const Experiment& experiment, const Text& image) {
  RunnerSettings settings = experiment.runner;
  if (settings.pull == "newer" && contains(image.text, "${COMMIT"))
    settings.pull = "missing";  // Such a tag does not move.
  try {
    return provide_image(host, settings, image_of(experiment, image));
  } catch (const NoSuchImage& missing) {
    if (is_under_test(image)) throw BuildFailed(missing.what());
    throw;
  }
}

ContainerSpec container_for(const Image& image, const Experiment& experiment) {
  ContainerSpec container{image.runtime, image.id, experiment.runner.run_options, experiment.runner.mounts};
  if (experiment.uses.contains("RECIPE_DIR") || experiment.build.env.contains("RECIPE_DIR"))
    container.inputs.push_back(launch_variables(experiment, {}).expand("${RECIPE_DIR}", {}));
  return container;
}

BuildSpec build_spec(const Experiment& experiment, const Build& build, const std::string& dependency,
                     const Strings& other_trees) {
  BuildSpec spec{.command = build.command,
                 .inputs = build.inputs,
                 .timeout = build.timeout,
                 .env = build.env,
                 .clean = build.clean,
                 .fresh = build.fresh,
                 .name = dependency};
  if (build.command.empty()) return spec;
  if (contains(build.command, "CANDIDATE") && !experiment.pins.candidate.empty())
    spec.env["CANDIDATE"] = experiment.pins.candidate;
  const std::string name = image_of(experiment, experiment.image);
  if (name.empty() && (experiment.runner.build_on_host || !experiment.runner.remote()))
    watch_installation(spec, experiment);
  if (!name.empty()) {
    // A search asks about many commits, and must not pull the image of each to do so.
    spec.toolchain = [experiment, name] {
      return is_under_test(experiment.image)
                 ? name
                 : provide_recipe_image(build_host(experiment), experiment, experiment.image).digest;
    };
  }
  spec.start = [experiment, name, other_trees](ProcessSpec process, const fs::path& log) {
    const Host host = build_host(experiment);
    if (!name.empty()) {
      process.container = container_for(provide_recipe_image(host, experiment, experiment.image), experiment);
      process.container.inputs.push_back(process.command.cwd);
      std::ranges::copy(other_trees, std::back_inserter(process.container.inputs));
    }
    auto running = std::make_unique<Supervised>(host, log);
    if (!shares_folder(*running, process.command.cwd.parent_path()))
      throw std::runtime_error(
          fmt::format("runner.build_on is host, but {} does not share the store's file system", host.name));
    running->start(process);
    return running;
  };
  return spec;
}

}  // namespace evalbisect
