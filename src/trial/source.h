#pragma once

#include <string>

#include "recipe/plan.h"
#include "workspace/workspace.h"

namespace evalbisect {

// What the command line says to test. What is empty here comes from the recipe's `source`.
struct Target {
  fs::path repo;
  std::string commit;
  std::string candidate;
  fs::path patch;
  bool overrides_matrix = false;  // A search tests its own commits, whichever the cell names.
  bool clean_build = false;
};

// Fills in the target from the recipe. A commit that the matrix names beats the command line's, and a
// repository with no commit means its HEAD. Touches no repository.
Target complete_target(const Recipe& recipe, Target target);

// The same, with the commit as a full hash wherever there is a repository. Throws InputError.
Target resolve_target(const Recipe& recipe, Target target);

// Whether the recipe runs from a checkout, rather than only naming the commit of an image or wheel.
bool needs_checkout(const Recipe& recipe);

BuildSpec build_spec(const Recipe& recipe, const Target& target);

// For planning without a launch: the repository stands in for the checkout, and ports are the usual ones.
PlanContext preview_context(const Target& target);

}  // namespace evalbisect
