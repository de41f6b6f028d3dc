#include "trial/site.h"

#include <fmt/format.h>

#include "runner/delivery.h"

namespace evalbisect {
namespace {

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
  for (const PlannedProcess& process : plan.processes) {
    const int ranks = experiment.services[demands.size()].layout.ranks();
    Demand& demand = demands.emplace_back(Demand{process.role, process.is_server()});
    if (!demand.is_server || !experiment.runner.gpus.value_or(engine.needs_gpus)) continue;
    demand.gpus = experiment.runner.gpus_per_server.value_or(
        engine.gpu_factors.empty() ? ranks : gpus_by_flags(engine.gpu_factors, process.argv()));
    for (const auto& [name, value] : process.env_changes()) {
      if (value && is_gpu_mask(name)) demand.masks[name] = *value;
    }
  }
  return demands;
}

std::shared_ptr<Fleet> fleet_for(const Experiment& experiment) {
  const Plan plan = resolve_plan(experiment, preview_context(experiment));
  return open_fleet(experiment.runner, size_for(experiment.runner, demands_of(experiment, plan)));
}

std::string image_of(const Experiment& experiment) {
  return experiment.runner.container == "none"
             ? ""
             : launch_variables(experiment, preview_context(experiment)).expand(experiment.image);
}

Image provide_recipe_image(const Host& host, const Experiment& experiment, const std::string& name) {
  RunnerSettings settings = experiment.runner;
  if (settings.pull == "newer" && contains(experiment.image.text, "${COMMIT"))
    settings.pull = "missing";  // Such a tag does not move.
  try {
    return provide_image(host, settings, name);
  } catch (const NoSuchImage& missing) {
    if (experiment.image_is_under_test()) throw BuildFailed(missing.what());
    throw;
  }
}

ContainerSpec container_for(const Image& image, const Experiment& experiment) {
  ContainerSpec container{image.runtime, image.id, experiment.runner.run_options, experiment.runner.mounts};
  if (experiment.uses.contains("RECIPE_DIR") || experiment.build.env.contains("RECIPE_DIR"))
    container.inputs.push_back(launch_variables(experiment, {}).expand("${RECIPE_DIR}", {}));
  return container;
}

BuildSpec build_spec(const Experiment& experiment) {
  const Build& build = experiment.build;
  BuildSpec spec{build.command, build.inputs, build.timeout, build.env, experiment.pins.patch, build.clean};
  if (build.command.empty()) return spec;
  if (experiment.installs_candidate() && !experiment.pins.candidate.empty())
    spec.env["CANDIDATE"] = experiment.pins.candidate;
  const std::string name = image_of(experiment);
  if (!name.empty()) {
    // A search asks about many commits, and must not pull the image of each to do so.
    spec.toolchain = [experiment, name] {
      return experiment.image_is_under_test()
                 ? name
                 : provide_recipe_image(build_host(experiment), experiment, name).digest;
    };
  }
  spec.start = [experiment, name](ProcessSpec process, const fs::path& log) {
    const Host host = build_host(experiment);
    if (!name.empty()) {
      process.container = container_for(provide_recipe_image(host, experiment, name), experiment);
      process.container.inputs.push_back(process.command.cwd);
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
