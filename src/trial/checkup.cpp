#include "trial/checkup.h"

#include <fmt/format.h>

#include <set>

#include "recipe/recipe.h"
#include "runner/gpus/gpu_claim.h"
#include "trial/provenance.h"

namespace evalbisect {
namespace {

std::string output_if_ok(Supervised& supervisor, const Strings& argv) {
  const CommandResult result = supervisor.run(argv);
  return result.status.ok() ? std::string(trim(result.output)) : "";
}

HostCheckup check_host(Supervised& supervisor, const Fleet::Member& member, const Strings& list_packages) {
  const MachineFacts& facts = member.facts;
  HostCheckup host{member.host.remote() ? member.host.name : facts.host, member.address, facts,
                   visible_gpus(facts.gpus, facts.variables)};
  if (!facts.gpus.empty()) {
    static const Pattern colour("\x1b\\[[0-9;]*m");
    host.links =
        output_if_ok(supervisor, facts.gpus[0].vendor == "amd" ? Strings{"rocm-smi", "--showtopotype"}
                                                               : Strings{"nvidia-smi", "topo", "-m"});
    while (const auto code = colour.find_last(host.links))
      host.links = replace_all(host.links, std::string(*code), "");
  }
  for (const char* tool : {"python3", "git", "docker", "podman", "srun", "nvcc", "hipcc"}) {
    static const Pattern version(R"(\d+\.\d+[\w.+-]*)");
    const std::string output = output_if_ok(supervisor, {tool, "--version"});
    if (const auto match = version.find(output)) host.tools[tool] = match->at(0);
  }
  if (!list_packages.empty()) host.packages = parse_packages(output_if_ok(supervisor, list_packages));
  return host;
}

// One cell against one host. Any role may be placed there.
class Inspection {
 public:
  Inspection(Checkup& checkup, Supervised& supervisor, const Experiment& experiment)
      : checkup_(checkup),
        supervisor_(supervisor),
        experiment_(experiment),
        where_(supervisor.host().label()) {}

  void check(const Plan& plan) {
    const bool contained = experiment_.runner.container != "none";
    std::set<std::string> images;
    for (const PlannedProcess& process : plan.processes) {
      if (contained && !process.image.empty() && images.insert(process.image).second)
        check_image(process.image);
    }
    if (plan.model_path.starts_with('/') && !exists(plan.model_path)) {
      const bool may_be_inside = !images.empty() && !experiment_.runner.mounts.empty();
      (may_be_inside ? checkup_.notes : checkup_.lacks)
          .push_back(fmt::format("{} has no model at {}", where_, plan.model_path));
    }
    for (const PlannedProcess& process : plan.processes) {
      const bool is_built =
          !experiment_.pins.repo.empty() && process.argv()[0].starts_with(experiment_.pins.repo);
      if ((process.image.empty() || !contained) && !is_built && process.argv()[0] != self_path())
        check_program(process);
      if (experiment_.service(process.role).ports[0].fixed.text.empty()) continue;
      const Json obstacle = supervisor_.ask("port", {{"host", "0.0.0.0"}, {"port", process.ports[0]}});
      if (!obstacle.get<std::string>().empty())
        checkup_.lacks.push_back(fmt::format("on {}, {}", where_, obstacle.get<std::string>()));
    }
  }

 private:
  bool exists(const std::string& path) { return supervisor_.ask("exists", {{"path", path}}).get<bool>(); }

  void check_program(const PlannedProcess& process) {
    const Strings argv = process.argv();
    if (!contains(argv[0], "/") && process.env.contains("PATH")) return;
    const bool found = contains(argv[0], "/") ? exists(argv[0])
                                              : supervisor_.ask("program", {{"name", argv[0]}}).get<bool>();
    if (!found) checkup_.lacks.push_back(fmt::format("{} has no program {}", where_, argv[0]));
    const bool runs_module =
        fs::path(argv[0]).filename().string().starts_with("python") && argv.size() > 2 && argv[1] == "-m";
    if (!found || !runs_module || process.env.contains("PYTHONPATH")) return;
    const std::string module = split(argv[2], '.')[0];
    const char* script = "import importlib.util as u, sys; sys.exit(not u.find_spec(sys.argv[1]))";
    if (!supervisor_.run({argv[0], "-c", script, module}).status.ok())
      checkup_.lacks.push_back(fmt::format("{} has no Python module {}", where_, module));
  }

  void check_image(const std::string& image) {
    RunnerSettings settings = experiment_.runner;
    const bool may_pull = std::exchange(settings.pull, "never") != "never";
    try {
      const Image found = provide_image(supervisor_.host(), settings, image);
      checkup_.notes.push_back(fmt::format("{} has {} as {}", where_, image, found.digest));
    } catch (const NoSuchImage& missing) {
      if (!may_pull) checkup_.lacks.emplace_back(missing.what());
      if (may_pull) checkup_.notes.push_back(fmt::format("{} would have to pull {}", where_, image));
    } catch (const std::runtime_error& error) {
      (may_pull && contains(error.what(), "is held at") ? checkup_.notes : checkup_.lacks)
          .emplace_back(error.what());
    }
  }

  Checkup& checkup_;
  Supervised& supervisor_;
  const Experiment& experiment_;
  std::string where_;
};

// Too few, or else too few that are idle.
std::string gpu_lack(Fleet& fleet, const Checkup& checkup, const Experiment& experiment,
                     const std::vector<Demand>& demands) {
  if (std::string lack = lack_of_gpus(fleet, demands, experiment.vendor); !lack.empty()) return lack;
  int idle = 0;
  int needed = 0;
  for (const HostCheckup& host : checkup.hosts) {
    for (const Gpu& gpu : host.visible) idle += is_busy(gpu, checkup.busy_above) ? 0 : 1;
  }
  for (const Demand& demand : demands) needed += demand.masks.empty() ? demand.gpus : 0;
  return idle >= needed ? "" : fmt::format("the GPUs are busy: {} needed, {} idle", needed, idle);
}

void drop_repeats(Strings& lines) {
  std::set<std::string> seen;
  std::erase_if(lines, [&](const std::string& line) { return line.empty() || !seen.insert(line).second; });
}

}  // namespace

Checkup check_runner(const RunnerSettings& settings, const std::vector<Experiment>& cells) {
  std::vector<Plan> plans;
  FleetSize size{settings.nodes.value_or(1)};
  for (const Experiment& cell : cells) {
    plans.push_back(resolve_plan(cell, preview_context(cell)));
    const FleetSize own = size_for(settings, demands_of(cell, plans.back()));
    size = {std::max(size.nodes, own.nodes), std::max(size.gpus_per_node, own.gpus_per_node)};
  }
  const std::shared_ptr<Fleet> fleet = open_fleet(settings, size);
  const Engine engine = cells.empty() ? builtin_engine("vllm") : cells[0].engine;
  Checkup checkup{.busy_above = settings.busy_above};
  for (const Fleet::Member& member : fleet->members()) {
    Supervised supervisor(member.host);
    checkup.hosts.push_back(check_host(supervisor, member, engine.packages));
    for (size_t i = 0; i < cells.size(); ++i) Inspection(checkup, supervisor, cells[i]).check(plans[i]);
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    const Experiment& experiment = cells[i];
    checkup.lacks.push_back(gpu_lack(*fleet, checkup, experiment, demands_of(experiment, plans[i])));
    if (!cells[i].pins.repo.empty() && !fs::exists(cells[i].pins.repo))
      checkup.lacks.push_back("there is no repository at " + cells[i].pins.repo);
    std::ranges::copy(plans[i].warnings, std::back_inserter(checkup.notes));
  }
  drop_repeats(checkup.lacks);
  drop_repeats(checkup.notes);
  return checkup;
}

}  // namespace evalbisect
