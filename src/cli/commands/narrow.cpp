#include "workflow/narrow/narrow.h"

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/recipe_options.h"
#include "cli/run_output.h"
#include "recipe/edit/editor.h"
#include "report/narrowing.h"
#include "trial/baseline.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

struct NarrowArguments {
  std::string file, good, bad, cell, good_cell, store, max_time, recipe_file;
  Strings baselines;
  std::optional<int> max_launches, repeat;
  bool fix = false, fresh = false;
  RecipeArguments recipe;
  Output output;

  NarrowOptions options(const Store& runs) const {
    if (file.empty() == bad.empty() || (!bad.empty() && good.empty()))
      throw InputError("give one failing recipe, or both --good RECIPE and --bad RECIPE");
    const std::string& failing = bad.empty() ? file : bad;
    NarrowOptions chosen{.bad = with_working_tree(recipe.failing_cell(failing, cell, runs), runs),
                         .fix = fix,
                         .repeats = repeat.value_or(1),
                         .fresh = fresh,
                         .recipe_file = recipe_file};
    if (!good.empty() || !good_cell.empty())
      chosen.good = recipe.one_cell(good.empty() ? failing : good, good_cell);
    if (fix && !chosen.good) throw InputError("--fix needs a passing recipe, as --good");
    warn_of_unused_candidate({chosen.bad, chosen.good.value_or(chosen.bad)});
    if (!baselines.empty()) {
      pin_questions(chosen.bad);
      chosen.baseline = make_baseline(find_runs(runs, baselines), chosen.bad);
    }
    if (max_launches) chosen.max_launches = *max_launches;
    if (!max_time.empty()) chosen.deadline = now() + parse_duration(max_time);
    if (!recipe_file.empty() && !fs::is_directory(fs::absolute(recipe_file).parent_path()))
      throw InputError({recipe_file}, "its folder does not exist");
    back_up(recipe_file);
    return chosen;
  }
};

int narrow_recipes(const NarrowArguments& arguments) {
  const Store store(arguments.store);
  RealLauncher launcher(store);
  const Narrowing result = run_narrow(arguments.options(store), recipe_editor(), launcher, store);
  Json object = result;
  if (result.interrupted) object["outcome"] = Outcome::kInterrupted;
  arguments.output.print(object, narrowing_report(result));
  return result.exit_code();
}

}  // namespace

void add_narrow_command(Arguments top) {
  const auto given = std::make_shared<NarrowArguments>();
  Arguments command = top.command("narrow", "Find which settings a failure needs");
  command.option("recipe", "FILE", given->file, "A failing recipe, to simplify while it still fails")
      .option("--good", "FILE", given->good, "A passing recipe")
      .option("--bad", "FILE", given->bad, "A failing recipe, to compare with --good")
      .flag("--fix", given->fix, "Find the fewest changes that fix it")
      .option("--cell", "FILTER", given->cell, "The failing cell (default: the last to fail)")
      .option("--good-cell", "FILTER", given->good_cell,
              "The passing cell, of --good or else of the same recipe")
      .option("--baseline", "RUN", given->baselines,
              "Judge against this run (default: the floor, or the good end)")
      .option("--repeat", "N", given->repeat,
              "For a flaky failure: launch each trial until it has passed N times", 1, 100)
      .option("--write-recipe", "FILE", given->recipe_file,
              "Write the minimal recipe here (default: the store)")
      .flag("--fresh", given->fresh, "Start over instead of resuming")
      .option("--max-launches", "N", given->max_launches, "Stop after this many in all (default: 100)", 1,
              100000)
      .option("--max-time", "TIME", given->max_time, "Stop after this long; the same command resumes");
  given->recipe.target.declare(command);
  given->recipe.declare(command);
  declare_store(command, given->store);
  given->output.declare(command);
  command.example("evalbisect narrow recipes/qwen3-30b-a3b-dcp.yaml --write-recipe minimal.yaml");
  command.action([given] { return narrow_recipes(*given); });
}

}  // namespace evalbisect
