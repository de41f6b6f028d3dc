#pragma once

#include <optional>

#include "model/findings/narrowing.h"
#include "model/recipe_editor.h"
#include "trial/session.h"

namespace evalbisect {

struct NarrowOptions {
  Experiment bad;
  std::optional<Experiment> good;    // Without one, the search walks toward the simplest stack.
  bool fix = false;                  // Seek the fewest changes that mend `bad`.
  std::optional<Baseline> baseline;  // Without one, the good end serves where one is needed.
  int repeats = 1;                   // A set passes only after this many launches without the fault.
  int order_seed = 1;                // For every probe, unless the recipe has its own.
  std::string sound_commit;          // If given, the minimal recipe must not have the fault at this commit.

  bool fresh = false;          // Set aside the launches of earlier calls.
  size_t max_launches = 100;   // For the whole search, earlier calls included.
  double deadline = HUGE_VAL;  // On the clock of now().
  fs::path recipe_file;        // For the minimal recipe. Empty: under the store's narrowed/.
};

// Searches, or goes on with the same search where an earlier call left it.
// After a signal it returns what it has, marked as interrupted. Throws InputError.
Narrowing run_narrow(const NarrowOptions& options, const RecipeEditor& editor, Launcher& launcher,
                     const Store& store);

}  // namespace evalbisect
