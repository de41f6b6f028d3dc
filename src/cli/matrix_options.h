#pragma once

#include "cli/recipe_options.h"
#include "workflow/nightly.h"

namespace evalbisect {

// The options of the commands that run every cell of some recipes.
struct MatrixArguments {
  Strings files, filters;
  std::string shard, time_budget;
  bool fresh = false;
  RecipeArguments recipe;

  void declare(Arguments& arguments);

  // With `quarantine` it also reads that file or, if it is empty, the one nearest to each recipe. Throws
  // InputError.
  NightlyOptions options(const std::optional<std::string>& quarantine = {}) const;
};

}  // namespace evalbisect
