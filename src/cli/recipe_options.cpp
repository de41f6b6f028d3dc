#include "cli/recipe_options.h"

#include <fmt/format.h>

#include "base/git.h"
#include "base/progress.h"
#include "runner/machine.h"
#include "workspace/worktree.h"

namespace evalbisect {

namespace {

std::string list_cells(const std::vector<Experiment>& cells) {
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(cells.size(), 20); ++i) text += "\n  " + cells[i].label();
  return cells.size() > 20 ? text + "\n  ..." : text;
}

}  // namespace

void RecipeArguments::declare(Arguments& arguments) {
  arguments.option("--models", "FILE", models, "The model file (default: the recipe's nearest models.yaml)")
      .choice("--vendor", {"amd", "nvidia"}, vendor,
              "Whose settings apply (default: the recipe's, else this machine's)")
      .option("--set", "KEY=VALUE", sets,
              "Override a recipe key, such as topology.tp=4; KEY+=VALUE appends flags");
}

RecipeFile RecipeArguments::load(const fs::path& file, const Strings& filters) const {
  return load_recipe(
      file, {models, vendor, gpu_vendor(), sets,
             variations.empty() ? Strings() : split(join(variations, ","), ','), target.pins(), filters});
}

Experiment RecipeArguments::one_cell(const fs::path& file, const std::string& filter,
                                     std::string* not_run) const {
  RecipeFile recipe = load(file, filter.empty() ? Strings() : Strings{filter});
  std::vector<Experiment>& cells = recipe.cells;
  if (recipe.lists_jobs && filter.empty()) {
    if (cells.size() == 1) return cells[0];
    throw InputError({file}, fmt::format("lists {} jobs; --cell picks one, and `nightly` runs all:{}",
                                         cells.size(), list_cells(cells)));
  }
  if (!recipe.lists_jobs && (filter.empty() || (filter == cells.at(0).name && cells.size() > 1))) {
    std::erase_if(cells, [](const Experiment& cell) { return cell.axes.empty(); });
    if (!cells.empty() && filter.empty()) {
      const std::string said = fmt::format(
          "{} has a matrix of {} cells, which is not used; --cell picks one, and `nightly` runs all. Not "
          "run:{}",
          file.filename().string(), cells.size(), list_cells(cells));
      warn(not_run != nullptr ? * not_run = said : said);
    }
    return recipe.plain();
  }
  cells = select_cells(std::move(cells), {filter});
  if (cells.size() > 1)
    throw InputError(fmt::format("'{}' matches {} cells, and this command takes one:{}", filter, cells.size(),
                                 list_cells(cells)));
  return cells[0];
}

Experiment RecipeArguments::failing_cell(const fs::path& file, const std::string& filter,
                                         const Store& store) const {
  if (!filter.empty()) return one_cell(file, filter);
  const RecipeFile recipe = load(file, {});
  const std::vector<Experiment>& cells = recipe.cells;
  if (cells.size() == 1) return cells[0];
  std::map<std::string, bool> fails;
  for (const Run& run : store.runs({.name = recipe.lists_jobs ? "" : cells.at(0).name})) {
    if (run.is_probe() || run.patched || run.exit_code() == kExitNoVerdict) continue;
    // A pass on a side branch does not mend the main one.
    if (run.branch.empty() || run.exit_code() == kExitFault) fails[run.cell] = run.exit_code() == kExitFault;
  }
  std::vector<Experiment> failing;
  std::ranges::copy_if(cells, std::back_inserter(failing),
                       [&](const Experiment& cell) { return fails[cell.label()]; });
  if (failing.size() == 1) {
    say(fmt::format("Taking {}, the one cell that last failed; --cell picks another", failing[0].label()));
    return failing[0];
  }
  if (recipe.lists_jobs) {
    throw InputError(
        {file}, fmt::format("lists {} jobs, of which {} last failed; pass --cell to pick one:{}",
                            cells.size(), failing.size(), list_cells(failing.empty() ? cells : failing)));
  }
  // With variations alone, the recipe as it is written is a cell too.
  if (failing.empty() && cells[0].axes.empty()) return one_cell(file, "");
  throw InputError(
      {file}, fmt::format("has {} cells, and {} in the store; pass --cell to pick one, or --cell {} for the "
                          "recipe without its matrix:{}",
                          cells.size(),
                          failing.empty() ? "none is failing" : fmt::format("{} are failing", failing.size()),
                          shell_quote(cells[0].name), list_cells(failing.empty() ? cells : failing)));
}

std::vector<Experiment> select_cells(std::vector<Experiment> cells, const Strings& filters) {
  const auto matches = [](const std::string& filter, const Experiment& cell) {
    return cell_matches(filter, cell.name, cell.axes);
  };
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(cells, [&](const Experiment& cell) { return matches(filter, cell); }))
      throw InputError(fmt::format("no cell matches '{}'; the cells are:{}", filter, list_cells(cells)));
  }
  std::erase_if(cells, [&](const Experiment& cell) {
    return !filters.empty() &&
           std::ranges::none_of(filters, [&](const std::string& filter) { return matches(filter, cell); });
  });
  return cells;
}

Strings warn_of_edits(const std::vector<Experiment>& cells, const std::string& tests) {
  Strings warnings;
  std::set<std::string> repos;
  for (const Experiment& cell : cells) {
    if (cell.pins.commit.empty() && cell.needs_checkout() && try_repository(cell.pins.repo) &&
        repos.insert(cell.pins.repo).second && SourceRepo::open(cell.pins.repo).has_edits())
      warn(warnings.emplace_back(
          fmt::format("{} has uncommitted edits, and {} without them; `run` tests the working tree",
                      cell.pins.repo, tests)));
  }
  return warnings;
}

void warn_of_unused_candidate(const std::vector<Experiment>& cells) {
  if (!cells.empty() && !cells[0].pins.candidate.empty() &&
      std::ranges::none_of(cells, &Experiment::uses_candidate))
    warn("--candidate changes nothing: the recipe does not use ${CANDIDATE}");
}

Pins TargetArguments::pins() const {
  return {repo.empty() ? "" : fs::absolute(repo).lexically_normal().string(), commit, candidate,
          patch.empty() ? "" : read_file(patch)};
}

void TargetArguments::declare(Arguments& arguments) {
  arguments.option("--repo", "DIR", repo, "The engine's git repository, which is only read")
      .option("--commit", "REV", commit,
              "The commit to test (default: the recipe's, else HEAD, with uncommitted edits for `run` and "
              "`narrow`)")
      .option("--candidate", "TEXT", candidate, "The value of ${CANDIDATE}, such as an image")
      .option("--patch", "FILE", patch, "Apply this patch before building");
}

}  // namespace evalbisect
