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
  NightlyOptions options() const;  // Throws InputError.
};

}  // namespace evalbisect
