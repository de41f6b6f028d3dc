#pragma once

#include <optional>

#include "model/findings/reproduction.h"
#include "model/recipe_editor.h"
#include "trial/session.h"

namespace evalbisect {

struct ReproOptions {
  int repeats = 1;
  bool until_reproduced = false;   // Stop repeating once the symptom has come back.
  std::optional<double> keep_for;  // Leave the stack up for this many seconds, or until a signal.
  double deadline = HUGE_VAL;      // On the clock of now().
};

// What a run was judged against: its baseline, and any simpler layout that its fingerprint differed from, if
// that run's folder lies beside its own.
Reference recorded_reference(const Run& run, Launcher& launcher);

// Asks only what `run` got wrong or left unanswered, against a floor that its fault would miss. Throws
// InputError.
Experiment failed_questions_only(const Experiment& experiment, const Run& run, const RecipeEditor& editor);

// Launches and compares with `original`, if there is one. After a signal it returns what it has. Throws
// InputError before anything is launched, and Interrupted if nothing was.
Reproduction reproduce(Evaluation evaluation, const std::optional<Run>& original, const ReproOptions& options,
                       Launcher& launcher, const Store& store);

}  // namespace evalbisect
