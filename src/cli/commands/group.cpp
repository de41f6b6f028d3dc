#include "history/group.h"

#include <algorithm>

#include "base/progress.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "recipe/recipe.h"
#include "report/grouping_report.h"

namespace evalbisect {
namespace {

struct GroupOptions {
  GroupRequest request;
  std::string recipe, models;
  Output output;
};

Strings recipe_words(const std::string& file, const RecipeOptions& options, const std::string& cell) {
  Strings words{file.starts_with('-') ? "./" + file : file};
  if (!options.models.empty()) words.insert(words.end(), {"--models", options.models});
  if (!options.vendor.empty()) words.insert(words.end(), {"--vendor", options.vendor});
  if (!cell.empty()) words.insert(words.end(), {"--cell", cell});
  return words;
}

// Whether one of the file's cells passes `is_wanted`. Not every YAML file is a recipe.
bool has_cell(const fs::path& file, const RecipeOptions& options, const auto& is_wanted) {
  try {
    return std::ranges::any_of(load_recipe(file, options).cells, is_wanted);
  } catch (const InputError&) {
    return false;
  }
}

// Empty if the file needs no --cell to give this run's.
std::string cell_filter(const fs::path& file, const RecipeOptions& options, const Run& run) {
  const bool has_others =
      has_cell(file, options, [&](const Experiment& cell) { return cell.name != run.name; });
  return run.axes.empty() && !has_others ? "" : run.cell;
}

// A run holds its recipe's text and folder, but not the file's name. The file is the one that still says the
// same.
Strings recipe_of_run(const Run& run, const std::string& models) {
  const auto is_same = [&](const Experiment& cell) {
    return cell.label() == run.cell && describe_run_of(cell).recipe == run.recipe;
  };
  for (const fs::path& file : list_folder(run.recipe_dir)) {
    if ((file.extension() != ".yaml" && file.extension() != ".yml") || !fs::is_regular_file(file)) continue;
    for (const std::string& vendor : {std::string(), run.inputs.vendor}) {
      const RecipeOptions options{.models = models, .vendor = vendor, .machine_vendor = run.inputs.vendor};
      if (has_cell(file, options, is_same))
        return recipe_words(file, options, cell_filter(file, options, run));
    }
  }
  return {};
}

Strings recipe_arguments(const GroupOptions& options, const std::optional<Run>& run) {
  if (options.recipe.empty()) return run ? recipe_of_run(*run, options.models) : Strings();
  const RecipeOptions given{.models = options.models};
  const bool is_its_cell = run && has_cell(options.recipe, given,
                                           [&](const Experiment& cell) { return cell.label() == run->cell; });
  return recipe_words(options.recipe, given, is_its_cell ? cell_filter(options.recipe, given, *run) : "");
}

int group_results(const GroupOptions& options) {
  GroupRequest request = options.request;
  if (!options.recipe.empty()) {
    request.hints =
        hints_from_recipe(load_recipe(options.recipe, {.models = options.models}).plain().recipe.text);
  }
  request.recipe_arguments = [&](const std::optional<Run>& run) { return recipe_arguments(options, run); };
  const Grouping grouping = group_history(Store(request.store), request);
  if (!grouping.unplaced.empty()) {
    const UnplacedBase& first = grouping.unplaced.front();
    warn("leaving out the results of " + count_of(grouping.unplaced.size(), "commit") + "; " +
         short_commit(first.base) + " is " + why_with_remedy(first));
  }
  if (options.output.json) {
    write_grouping_json(grouping, print_json_piece);
  } else {
    options.output.print({}, grouping_document(grouping, !request.test.empty()));
  }
  return kExitPass;
}

}  // namespace

void add_group_command(Arguments top) {
  const auto options = std::make_shared<GroupOptions>();
  GroupRequest& request = options->request;
  Arguments command = top.command("group", "Find between which commits a test broke, from past results");
  command.option("--repo", "DIR", request.repo, "The engine's git repository")
      .required()
      .option("--test", "NAME", request.test, "Show this test in detail; part of its name will do")
      .option("--branch", "REV", request.branch, "The main branch (default: main or master)")
      .option("--recipe", "FILE", options->recipe, "The test's recipe, to rank suspects and suggest a bisect")
      .option("--models", "FILE", options->models, "The recipe's model file")
      .example("evalbisect group --repo ../sglang --test test_disaggregation_basic.py");
  declare_store(command, request.store);
  options->output.declare(command);
  command.action([options] { return group_results(*options); });
}

}  // namespace evalbisect
