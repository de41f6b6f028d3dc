#include "workflow/nightly.h"

#include <fmt/format.h>

#include <set>

#include "base/clock.h"
#include "base/progress.h"
#include "cli/commands.h"
#include "cli/recipe_options.h"
#include "cli/report_files.h"
#include "cli/run_output.h"
#include "cli/triage_options.h"
#include "report/matrix_summary.h"
#include "trial/trial.h"
#include "workspace/worktree.h"

namespace evalbisect {
namespace {

struct NightlyArguments {
  Strings files, cells, baselines;
  std::string shard, time_budget, store;
  bool fresh = false;
  RecipeArguments recipe;
  TriageArguments triage;
  ReportFiles reports;
  Output output;
};

NightlyOptions nightly_options(const NightlyArguments& arguments) {
  std::vector<Experiment> cells;
  std::set<std::string> labels;
  for (const std::string& file : arguments.files) {
    for (Experiment& cell : arguments.recipe.load(file, arguments.cells).cells) {
      if (!labels.insert(cell.label()).second) {
        throw InputError(
            {file},
            fmt::format("two cells are called '{}', so they would share a history; give each its own name",
                        cell.label()));
      }
      cells.push_back(std::move(cell));
    }
  }
  warn_of_unused_candidate(cells);
  cells = select_cells(std::move(cells), arguments.cells);
  NightlyOptions options{.cells = std::move(cells), .fresh = arguments.fresh};
  if (arguments.shard.empty()) return options;
  const Strings parts = split(arguments.shard, '/');
  const int64_t index = parse_int(parts[0]).value_or(0);
  const int64_t count = parts.size() == 2 ? parse_int(parts[1]).value_or(0) : 0;
  if (index < 1 || index > count)
    throw InputError(fmt::format("--shard takes I/N with I from 1 to N, not '{}'", arguments.shard));
  const size_t in_all = options.cells.size();
  options.cells = select_shard(std::move(options.cells), index, count);
  options.cells_elsewhere = in_all - options.cells.size();
  return options;
}

int nightly(const NightlyArguments& arguments) {
  const Store store(arguments.store);
  const double deadline =
      arguments.time_budget.empty() ? HUGE_VAL : now() + parse_duration(arguments.time_budget);
  NightlyOptions options = nightly_options(arguments);
  options.deadline = deadline;
  std::set<std::string> repos;
  for (const Experiment& cell : options.cells) {
    if (cell.pins.commit.empty() && cell.needs_checkout() && !cell.pins.repo.empty() &&
        repos.insert(cell.pins.repo).second && SourceRepo::open(cell.pins.repo).has_edits())
      warn(cell.pins.repo +
           " has uncommitted edits, and a nightly tests HEAD without them; `run` tests the working tree");
  }
  options.baseline_runs = find_runs(store, arguments.baselines);
  arguments.triage.check();
  RealLauncher launcher(store);
  const NightlyResult result = run_nightly(options, launcher, store);
  Json object{{"results", result.runs}, {"launches", result.launches}};
  const Document triaged = arguments.triage.run(options, result, launcher, store, object);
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
  arguments->recipe.target.declare(command);
  command
      .option("--cell", "FILTER", arguments->cells,
              "Only these cells, such as tp=4 or 'kimi*'; may be repeated")
      .option("--shard", "I/N", arguments->shard, "Only every Nth launch, starting with the Ith, from 1")
      .option("--vary", "NAMES", arguments->recipe.variations,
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
