#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/output.h"
#include "cli/recipe_options.h"
#include "runner/gpus/gpu_claim.h"
#include "trial/checkup.h"

namespace evalbisect {
namespace {

struct DoctorOptions {
  std::string file, store;
  Strings cells;
  RecipeArguments recipe;
  Output output;
};

std::string gpu_state(const Gpu& gpu, const HostCheckup& host, double busy_above) {
  if (std::ranges::count(host.visible, gpu.id, &Gpu::id) == 0) return "masked";
  return is_busy(gpu, busy_above) ? "busy" : "idle";
}

Json checkup_json(const Checkup& checkup) {
  Json json{{"hosts", Json::array()}, {"lacks", checkup.lacks}, {"notes", checkup.notes}};
  for (const HostCheckup& host : checkup.hosts) {
    Json gpus = Json::array();
    for (const Gpu& gpu : host.facts.gpus) {
      gpus.push_back({{"vendor", gpu.vendor},
                      {"name", gpu.name},
                      {"id", gpu.id},
                      {"total_mib", gpu.total_mib},
                      {"used_mib", gpu.used_mib},
                      {"state", gpu_state(gpu, host, checkup.busy_above)}});
    }
    json["hosts"].push_back({{"host", host.name},
                             {"address", host.address},
                             {"hardware", host.facts.hardware},
                             {"system", host.facts.system},
                             {"gpus", gpus},
                             {"links", host.links},
                             {"tools", host.tools},
                             {"variables", host.facts.variables},
                             {"packages", host.packages}});
  }
  return json;
}

std::string pairs_in_line(const Environment& pairs, const char* between) {
  Strings parts;
  for (const auto& [name, value] : pairs) parts.push_back(name + between + value);
  return join(parts, ", ");
}

void describe_host(Document& document, const HostCheckup& host, double busy_above) {
  document.heading(host.name).fact("address", host.address);
  document.fact("GPUs", host.facts.gpus.empty() ? "none" : host.facts.hardware);
  for (const auto& [name, value] : host.facts.system) document.fact(name, value);
  document.fact("tools", pairs_in_line(host.tools, " "))
      .fact("variables", pairs_in_line(host.facts.variables, "="));
  std::vector<Strings> rows;
  rows.reserve(host.facts.gpus.size());
  for (const Gpu& gpu : host.facts.gpus) {
    rows.push_back({std::to_string(rows.size()), gpu.name, fmt::format("{:.0f}", gpu.used_mib),
                    fmt::format("{:.0f}", gpu.total_mib), gpu_state(gpu, host, busy_above)});
  }
  if (!rows.empty()) document.table({"GPU", "name", "used MiB", "total MiB", "state"}, std::move(rows));
  if (!host.links.empty()) document.code(host.links);
  if (!host.packages.empty()) document.paragraph("Python packages: " + pairs_in_line(host.packages, " "));
}

int run_doctor(const DoctorOptions& options) {
  const std::vector<Experiment> all =
      options.file.empty()
          ? std::vector<Experiment>()
          : select_cells(options.recipe.load(options.file, options.cells).cells, options.cells);
  std::vector<Experiment> cells;
  for (const std::vector<size_t>& launch : group_by_launch(all)) cells.push_back(all[launch[0]]);
  // With no recipe, --set alone describes the runner.
  const Checkup checkup = check_runner(
      cells.empty() ? read_options({}, options.recipe.sets, {"runner"}).runner : cells[0].runner, cells);
  Document document;
  for (const HostCheckup& host : checkup.hosts) describe_host(document, host, checkup.busy_above);
  if (!cells.empty())
    document.heading(cells[0].name + (checkup.lacks.empty() ? " lacks nothing here" : " cannot run here"));
  for (const std::string& lack : checkup.lacks) document.item(lack);
  for (const std::string& note : checkup.notes) document.item("note: " + note);
  options.output.print(checkup_json(checkup), document);
  return checkup.lacks.empty() ? kExitPass : kExitNoVerdict;
}

}  // namespace

void add_doctor_command(Arguments top) {
  const auto options = std::make_shared<DoctorOptions>();
  Arguments command = top.command("doctor", "Show what a machine has, and what it lacks for a recipe");
  command.option("recipe", "FILE", options->file, "Check this recipe on its own runner")
      .option("--cell", "FILTER", options->cells, "Only these cells of the matrix, such as tp=4 or 'kimi*'");
  options->recipe.declare(command);
  options->recipe.target.declare(command);
  declare_store(command, options->store);  // Unused, but scripts give every command the same options.
  options->output.declare(command);
  command.example("evalbisect doctor recipes/kimi-k2.6-1p1d.yaml --set runner.ssh=node1,node2");
  command.action([options] { return run_doctor(*options); });
}

}  // namespace evalbisect
