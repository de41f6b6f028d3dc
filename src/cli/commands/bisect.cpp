#include "workflow/bisect/bisect.h"

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "cli/recipe_options.h"
#include "cli/report_files.h"
#include "history/load.h"
#include "report/bisection.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

struct BisectArguments {
  std::string file, cell, store, candidates, commit_recipe, max_time;
  std::optional<int> jobs, max_launches;
  std::optional<double> confidence;
  bool dry_run = false, clean_builds = false, no_descend = false, no_history = false, no_build_ahead = false;
  BisectOptions chosen;  // For those that need no conversion.
  RecipeArguments recipe;
  ReportFiles reports;
  Output output;

  // Those that `run` needs to launch the same cell.
  Strings run_command(const std::string& recipe_file, const std::string& filter) const {
    Strings words{"evalbisect", "run", recipe_file};
    const auto add = [&](const char* option, const std::string& value) {
      if (!value.empty()) words.insert(words.end(), {option, value});
    };
    add("--cell", filter);
    add("--models", recipe.models);
    add("--vendor", recipe.vendor);
    for (const std::string& set : recipe.sets) add("--set", set);
    add("--patch", recipe.target.patch);
    add("--store", store);
    return words;
  }

  BisectOptions options(const Store& runs) const {
    if (!recipe.target.commit.empty() && chosen.source.empty() && candidates.empty())
      throw InputError(
          "--commit holds the engine for --source or --candidates; to search the engine, pass --bad");
    if (!chosen.test.empty()) require_known_test(runs, chosen.test);
    if (!chosen.test.empty() && no_history)
      throw InputError("--test names a history, so it excludes --no-history");
    BisectOptions all = chosen;
    all.cell = recipe.failing_cell(file, cell, runs);
    all.cell.build.clean = clean_builds;
    all.run_command = run_command(file, all.cell.axes.empty() ? "" : cell.empty() ? all.cell.label() : cell);
    if (!commit_recipe.empty()) {
      all.commit_cell = recipe.one_cell(commit_recipe, "");
      all.commit_cell->build.clean = clean_builds;
      all.commit_run_command = run_command(commit_recipe, "");
    }
    all.candidates = candidates;
    all.descend = !no_descend;
    all.use_history = !no_history;
    all.build_ahead = !no_build_ahead;
    if (jobs) all.jobs = *jobs;
    if (confidence) all.confidence = *confidence;
    if (max_launches) all.max_launches = *max_launches;
    if (!max_time.empty()) all.deadline = now() + parse_duration(max_time);
    return all;
  }
};

int bisect_recipe(const BisectArguments& arguments) {
  if (arguments.dry_run && !arguments.reports.html.empty())
    throw InputError("--html shows a search, and --dry-run makes none; give one of them");
  const Store store(arguments.store);
  const BisectOptions options = arguments.options(store);
  const Strings warnings = warn_of_edits({options.cell}, "a search tests commits");
  RealLauncher launcher(store);
  if (arguments.dry_run) {
    const BisectForecast forecast = forecast_bisect(options, launcher, store);
    arguments.output.print(forecast, forecast_report(forecast));
    return kExitPass;
  }
  BisectResult result = run_bisect(options, launcher, store);
  result.notes.insert(result.notes.end(), warnings.begin(), warnings.end());
  arguments.reports.publish_page(store, result);
  Json object = result;
  if (result.interrupted) object["outcome"] = Outcome::kInterrupted;
  arguments.output.print(object, bisection_report(result));
  return result.exit_code();
}

}  // namespace

void add_bisect_command(Arguments top) {
  const auto given = std::make_shared<BisectArguments>();
  BisectOptions& chosen = given->chosen;
  Arguments command =
      top.command("bisect", "Find the commit, image or package that broke a recipe, or fixed it");
  command.option("recipe", "FILE", given->file, "The recipe").required();
  command
      .option("--repo", "DIR", given->recipe.target.repo, "The engine's git repository, which is only read")
      .option("--good", "REV", chosen.good,
              "A good commit or candidate (default: from history, else found by testing older ones)")
      .option("--bad", "REV", chosen.bad,
              "A bad one (default: HEAD). To find a fix, give one older than --good")
      .option("--source", "NAME", chosen.source,
              "Search this dependency or submodule; the engine stays at --commit")
      .option("--commit", "REV", given->recipe.target.commit,
              "With --source: the engine's commit (default: HEAD)")
      .option("--candidates", "FILE", given->candidates,
              "Search these values of ${CANDIDATE}, one a line, oldest first")
      .flag("--fix", chosen.fix, "The first candidate is the bad one: find the fix")
      .option("--commit-recipe", "FILE", given->commit_recipe,
              "The recipe for the commits between two candidates")
      .flag("--no-descend", given->no_descend, "Do not search inside a merge, a dependency or a candidate")
      .option("--patch", "FILE", given->recipe.target.patch, "Apply this patch before building")
      .option("--test", "NAME", chosen.test, "The imported test to start from (default: the recipe's name)")
      .flag("--no-history", given->no_history, "Ignore stored runs and imported results")
      .flag("--fresh", chosen.fresh, "Start over instead of resuming")
      .option("--jobs", "N", given->jobs, "Commits to test at once (default: as many as fit)", 1, 64)
      .option("--confidence", "P", given->confidence, "How sure to be of a culprit (default: 0.99)", 0.6,
              0.9999)
      .option("--max-launches", "N", given->max_launches, "Stop after this many in all (default: 150)", 1,
              100000)
      .option("--max-time", "TIME", given->max_time, "Stop after this long; the same command resumes")
      .flag("--clean-builds", given->clean_builds, "Build each commit from scratch")
      .flag("--no-build-ahead", given->no_build_ahead, "Do not build during a test")
      .flag("--dry-run", given->dry_run, "Only print the range and expected cost")
      .option("--cell", "FILTER", given->cell, "The failing cell (default: the last to fail)");
  given->recipe.declare(command);
  declare_store(command, given->store);
  given->reports.declare_page(command);
  given->output.declare(command);
  command.example("evalbisect bisect recipe.yaml --repo ../sglang --good v0.5.1 --bad main")
      .example("evalbisect bisect recipe.yaml --candidates images.txt");
  command.action([given] { return bisect_recipe(*given); });
}

}  // namespace evalbisect
