#pragma once

#include <span>
#include <string>
#include <vector>

#include "model/findings/triage.h"
#include "model/recipe_editor.h"
#include "trial/session.h"

namespace evalbisect {

struct TriageOptions {
  std::string test;     // Whose imported results count. Empty: each recipe's name.
  double deadline = 0;  // On the clock of now().
};

// One Triage for each distinct failure among a nightly's results; `runs` are those of `cells`. A failure that
// an earlier call finished costs no launch, and one that it did not is taken up where it stopped. Bad input
// found on the way ends one failure's triage, not the call.
std::vector<Triage> triage_failures(std::span<const Experiment> cells, std::span<const Run> runs,
                                    const TriageOptions& options, const RecipeEditor& editor,
                                    Launcher& launcher, const Store& store);

}  // namespace evalbisect
