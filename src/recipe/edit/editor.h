#pragma once

#include "model/recipe_editor.h"

// Recipes made from other recipes, from stored runs and from pasted commands. Everything throws InputError.
namespace evalbisect {

const RecipeEditor& recipe_editor();

// What is to be different from the recorded run.
struct ReplayChanges {
  Strings maps;  // OLD=NEW, for paths and hosts.
  Strings sets;
  Pins pins;  // What is empty here stays as recorded.
  bool failed_only = false, replaces_patch = false;
};

// A launch, ready to be made.
struct Replay {
  Experiment experiment;
  Strings secrets;    // The caller's variables that it needs and that no run records.
  Strings variables;  // All of the caller's that it reads, and the secrets.
  Strings notes;
};

// Rebuilds a run's launch from its record alone. A secret that the caller's environment lacks is left empty.
Replay replay_of_run(const Run& run, const ReplayChanges& changes);

// The same for a pasted `vllm serve` or `sglang.launch_server` command.
Replay replay_of_command(std::string_view text, const ReplayChanges& changes,
                         const std::string& machine_vendor);

// The caller's variables that the recipe reads, and its datasets, as a run may store them.
RunInputs record_inputs(const Experiment& experiment);

}  // namespace evalbisect
