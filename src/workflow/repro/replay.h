#pragma once

#include <optional>
#include <string>
#include <vector>

#include "trial/trial.h"

namespace evalbisect {

// What is to be different from the recorded run.
struct ReplayChanges {
  Strings maps;  // OLD=NEW, for paths and hosts.
  std::vector<Override> overrides;
  Target target;  // What is empty here stays as recorded.
  bool failed_only = false;
};

// A launch, ready to be made.
struct Replay {
  Cell cell;
  Reference reference;
  Target target;
  Strings secrets;  // The caller's variables that it needs and that no run records.
  Strings notes;
};

// The recorded run's recipe, with its image pinned and the recorded values of its variables to fall back on.
// Throws InputError.
Recipe recorded_recipe(const Run& run, const ReplayChanges& changes);

// Rebuilds a run's launch from its folder alone, and executes nothing. A secret that the caller's environment
// lacks is left empty. Throws InputError.
Replay rebuild_launch(const Run& run, const ReplayChanges& changes);

// The same for a recipe that has never run.
Replay first_launch(Node tree, const ReplayChanges& changes);

// What a run was judged against: its baseline, and any simpler layout that its fingerprint differed from, if
// that run's folder lies beside its own.
Reference recorded_reference(const Run& run);

// The image by its digest, if the run recorded one.
std::string pinned_image(const Surroundings& place);

// Whether another commit makes another launch.
bool depends_on_commit(const Recipe& recipe);

}  // namespace evalbisect
