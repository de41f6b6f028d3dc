#include "base/progress.h"
#include "cli/commands.h"
#include "cli/git_bisect.h"
#include "cli/recipe_options.h"
#include "cli/run_output.h"
#include "trial/baseline.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

struct RunOptions {
  std::string file, cell, store;
  Strings baselines;
  bool git_bisect = false;  // main() acts on it.
  RecipeArguments recipe;
  TargetArguments target;
  Output output;
};

int run_recipe(const RunOptions& options) {
  const Store store(options.store);
  Evaluation evaluation{load_one_cell(options.file, options.recipe.options(), options.cell)};
  const Cell& cell = evaluation.cell;
  require_bisected_commit(cell.recipe, options.target.target());
  if (!options.baselines.empty()) {
    evaluation.reference.baseline =
        make_baseline(find_runs(store, options.baselines), Exam(cell.eval), cell.gate.metric);
  }
  return print_run(run_trial({{evaluation}, options.target.target(), "run"}, store).at(0), options.output);
}

}  // namespace

void add_run_command(Arguments top) {
  const auto options = std::make_shared<RunOptions>();
  Arguments command =
      top.command("run", "Launch a recipe, score it through its router, judge it and tear it down");
  command.option("recipe", "FILE", options->file, "The recipe").required();
  command.option("--cell", "FILTER", options->cell,
                 "One cell of the matrix, such as tp=4 (default: the recipe without it)");
  options->target.declare(command);
  command.option("--baseline", "RUN", options->baselines,
                 "Compare with this run, question by question; may be repeated");
  command.flag("--git-bisect", options->git_bisect,
               "Exit 128 on a usage error, even if no `git bisect` can be seen from here");
  options->recipe.declare(command);
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect run recipes/qwen3-8b-1p1d.yaml --set eval.limit=200");
  command.action([options] { return run_recipe(*options); });
}

}  // namespace evalbisect
