#include "base/unicode.h"
#include "cli/commands.h"
#include "cli/git_bisect.h"
#include "cli/keep_options.h"
#include "cli/recipe_options.h"
#include "cli/run_output.h"
#include "trial/trial.h"
#include "workflow/nightly.h"

namespace evalbisect {
namespace {

struct RunOptions {
  std::string file, cell, store;
  Strings baselines;
  bool no_baseline = false;
  bool git_bisect = false;  // main() acts on it.
  RecipeArguments recipe;
  KeepArguments keep;
  Output output;
};

int run_recipe(const RunOptions& options) {
  const Store store(options.store);
  if (options.no_baseline && !options.baselines.empty())
    throw InputError("give either --baseline or --no-baseline, not both");
  std::string not_run;
  const Experiment cell = options.recipe.one_cell(options.file, options.cell, &not_run);
  warn_of_unused_candidate({cell});
  require_bisected_commit(cell.pins, !options.recipe.target.commit.empty());
  RealLauncher launcher(store);
  Run run = run_once(with_working_tree(cell, store), find_runs(store, options.baselines),
                     !options.no_baseline, launcher, store, options.keep.seconds());
  if (!not_run.empty()) run.notes.push_back(one_line(not_run, 2000));
  return print_run(run, options.output);
}

}  // namespace

void add_run_command(Arguments top) {
  const auto options = std::make_shared<RunOptions>();
  Arguments command = top.command("run", "Launch a recipe's servers, score them and stop them");
  command.option("recipe", "FILE", options->file, "The recipe").required();
  command.option("--cell", "FILTER", options->cell,
                 "One cell of the matrix, such as tp=4 (default: ignore the matrix)");
  options->recipe.target.declare(command);
  command.option("--baseline", "RUN", options->baselines, "Use this run as the baseline")
      .flag("--no-baseline", options->no_baseline, "Judge by the floor alone");
  command.flag("--git-bisect", options->git_bisect, "Exit 128 on bad input, which stops `git bisect run`");
  options->keep.declare(command);
  options->recipe.declare(command);
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect run recipes/qwen3-8b-1p1d.yaml --set eval.limit=200");
  command.action([options] { return run_recipe(*options); });
}

}  // namespace evalbisect
