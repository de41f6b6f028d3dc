#pragma once

#include <string>

#include "cli/arguments.h"
#include "recipe/recipe.h"
#include "trial/source.h"

namespace evalbisect {

// The options of every command that reads a recipe.
struct RecipeArguments {
  std::string models, vendor;
  Strings sets;

  void declare(Arguments& arguments);  // --models, --vendor and --set.
  RecipeOptions options() const;
};

// The options that say what to test.
struct TargetArguments {
  std::string repo, commit, candidate, patch;

  void declare(Arguments& arguments);  // --repo, --commit, --candidate and --patch.
  Target target() const { return {repo, commit, candidate, patch}; }
};

}  // namespace evalbisect
