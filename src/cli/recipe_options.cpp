#include "cli/recipe_options.h"

namespace evalbisect {

void RecipeArguments::declare(Arguments& arguments) {
  arguments
      .option("--models", "FILE", models,
              "The model file (default: the nearest models.yaml at or above the recipe)")
      .choice("--vendor", {"amd", "nvidia"}, vendor,
              "Whose settings apply (default: the recipe's, else this machine's)")
      .option("--set", "KEY=VALUE", sets,
              "Override a recipe key, such as topology.tp=4; KEY+=VALUE appends flags");
}

RecipeOptions RecipeArguments::options() const {
  RecipeOptions options{.models = models, .vendor = vendor};
  for (const std::string& text : sets) options.overrides.push_back(parse_override(text));
  return options;
}

void TargetArguments::declare(Arguments& arguments) {
  arguments.option("--repo", "DIR", repo, "The engine's git repository; it is only read")
      .option("--commit", "REV", commit, "The commit to test (default: the recipe's, else HEAD)")
      .option("--candidate", "TEXT", candidate, "The value of ${CANDIDATE}, such as an image")
      .option("--patch", "FILE", patch, "Apply this to the checkout");
}

}  // namespace evalbisect
