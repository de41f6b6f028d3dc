#pragma once

#include "base/files.h"
#include "model/experiment.h"

// Recipe files, read into experiments. Everything throws InputError.
namespace evalbisect {

// The path of a model that a foreign recipe leaves to its launcher. It can be planned, but not launched.
inline constexpr const char* kUnknownModelPath = "UNKNOWN_MODEL";

struct RecipeOptions {
  fs::path models;             // --models
  std::string vendor;          // --vendor; it beats the recipe's.
  std::string machine_vendor;  // Used when neither names one.
  Strings sets;                // --set
  Strings variations;          // Added to the recipe's own.
  Pins pins;                   // They beat the recipe's `source`, but not a commit that its matrix names.
  Strings cells;  // --cell. In a list of jobs, a faulty one that matches none of these is no error.
};

struct RecipeFile {
  std::vector<Experiment> cells;      // Its matrix, with each cell's variations after it.
  std::function<Experiment()> plain;  // Reads the recipe without them, which need not be complete.
  bool lists_jobs = false;            // The cells are those of several jobs, and `plain` reads the first.
};

RecipeFile load_recipe(const fs::path& file, const RecipeOptions& options);

// For `eval` and `doctor`, which have options in a recipe's place: the experiment has no services. `values`
// are by dotted key, and only these `sections` may be set.
Experiment read_options(const std::map<std::string, Text>& values, const Strings& sets,
                        const Strings& sections);

// With the engine and settings for another vendor's GPUs.
Experiment for_vendor(Experiment experiment, const std::string& vendor);

Strings builtin_engine_names();
Engine builtin_engine(const std::string& name);

}  // namespace evalbisect
