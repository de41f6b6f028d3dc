#pragma once

#include <string>

#include "cli/arguments.h"
#include "model/experiment.h"
#include "recipe/recipe.h"
#include "store/store.h"

namespace evalbisect {

// The options that say what to test.
struct TargetArguments {
  std::string repo, commit, candidate, patch;

  void declare(Arguments& arguments);  // --repo, --commit, --candidate and --patch.
  Pins pins() const;                   // Throws InputError.
};

// The options of every command that reads a recipe. All that reads one throws InputError.
struct RecipeArguments {
  std::string models, vendor;
  Strings sets, variations;
  TargetArguments target;

  void declare(Arguments& arguments);                                   // --models, --vendor and --set.
  RecipeFile load(const fs::path& file, const Strings& filters) const;  // It selects no cell yet.

  // The cell that `filter` picks, else the recipe without its matrix; `not_run` then names the cells.
  Experiment one_cell(const fs::path& file, const std::string& filter, std::string* not_run = nullptr) const;

  // For a search: with no filter, the one cell of a matrix whose latest run in the store failed.
  Experiment failing_cell(const fs::path& file, const std::string& filter, const Store& store) const;
};

// The cells that match any of the filters, or all if there are none. Throws InputError if a filter matches
// none.
std::vector<Experiment> select_cells(std::vector<Experiment> cells, const Strings& filters);

// `tests` says what the command tests instead of the working tree.
Strings warn_of_edits(const std::vector<Experiment>& cells, const std::string& tests);

void warn_of_unused_candidate(const std::vector<Experiment>& cells);

}  // namespace evalbisect
