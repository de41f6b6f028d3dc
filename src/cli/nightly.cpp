#include "workflow/nightly.h"

#include <fmt/format.h>

#include <set>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/recipe_options.h"
#include "cli/report_files.h"
#include "cli/run_output.h"
#include "cli/triage_options.h"
#include "report/matrix_summary.h"

namespace evalbisect {
namespace {

struct NightlyArguments {
  Strings files, cells, variations, baselines;
  std::string shard, time_budget, store;
  bool fresh = false;
  RecipeArguments recipe;
  TargetArguments target;
  TriageArguments triage;
  ReportFiles reports;
  Output output;
};

std::vector<Cell> nightly_cells(const NightlyArguments& arguments) {
  RecipeOptions options = arguments.recipe.options();
  for (const std::string& list : arguments.variations)
    std::ranges::copy(split(list, ','), std::back_inserter(options.variations));
  std::vector<Cell> cells;
  std::set<std::string> labels;
  for (const std::string& file : arguments.files) {
    for (Cell& cell : load_cells(file, options)) {
      if (!labels.insert(cell.recipe.label()).second) {
        throw InputError(
            {file},
            fmt::format("two cells are called '{}', so they would share a history; give each its own name",
                        cell.recipe.label()));
      }
      cells.push_back(std::move(cell));
    }
  }
  cells = select_cells(std::move(cells), arguments.cells);
  if (arguments.shard.empty()) return cells;
  const Strings parts = split(arguments.shard, '/');
  const int64_t index = parse_int(parts[0]).value_or(0);
  const int64_t count = parts.size() == 2 ? parse_int(parts[1]).value_or(0) : 0;
  if (index < 1 || index > count)
    throw InputError(fmt::format("--shard takes I/N with I from 1 to N, not '{}'", arguments.shard));
  return select_shard(std::move(cells), index, count);
}

int nightly(const NightlyArguments& arguments) {
  const Store store(arguments.store);
  NightlyOptions options{.target = arguments.target.target(), .fresh = arguments.fresh};
  if (!arguments.time_budget.empty()) options.deadline = now() + parse_duration(arguments.time_budget);
  options.cells = nightly_cells(arguments);
  options.baseline_runs = find_runs(store, arguments.baselines);
  arguments.triage.check();
  const NightlyResult result = run_nightly(options, store);
  Json object{{"results", result.runs}, {"launches", result.launches}};
  const Document triaged = arguments.triage.run(options, result, arguments.store, object);
  arguments.reports.publish(store, result.runs, triaged);
  arguments.output.print(object, summarise_runs(result.runs).append(triaged));
  return worst_exit_code(result.runs);
}

}  // namespace

void add_nightly_command(Arguments top) {
  const auto arguments = std::make_shared<NightlyArguments>();
  Arguments command =
      top.command("nightly", "Run every cell of some recipes against its history; the one line for CI");
  command.option("recipes", "FILE", arguments->files, "The recipes").required();
  arguments->target.declare(command);
  command
      .option("--cell", "FILTER", arguments->cells,
              "Only these cells, such as tp=4 or 'kimi*'; may be repeated")
      .option("--shard", "I/N", arguments->shard, "Only every Nth launch, starting with the Ith, from 1")
      .option("--vary", "NAMES", arguments->variations,
              "Add cells that expose hidden faults: warm, long, concurrency, aggregated")
      .option("--time-budget", "TIME", arguments->time_budget,
              "Stop asking and launching after this long, such as 6h")
      .option("--baseline", "RUN", arguments->baselines,
              "Compare with this run instead of the store's; may be repeated")
      .flag("--fresh", arguments->fresh, "Do not resume an interrupted nightly");
  arguments->triage.declare(command);
  arguments->recipe.declare(command);
  declare_store(command, arguments->store);
  arguments->reports.declare(command);
  arguments->output.declare(command);
  command.example("evalbisect nightly recipes/*.yaml --repo ../sglang --time-budget 6h --html nightly.html");
  command.action([arguments] { return nightly(*arguments); });
}

}  // namespace evalbisect
