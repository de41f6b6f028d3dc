#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/node.h"
#include "recipe/engine.h"
#include "recipe/matrix.h"

namespace evalbisect {

// The parallel sizes of one server. A size that is not given gets no flag.
struct Layout {
  std::optional<int> tp, dcp, dp, ep, pp, pcp;

  bool expert_parallel = false;  // `ep` is true or above 1.
  int ranks() const { return tp.value_or(1) * dp.value_or(1) * pp.value_or(1) * pcp.value_or(1); }
};

// One role's sizes in a recipe's `topology`. Throws InputError.
Layout read_layout(const Node& topology, const std::string& role);

// The path of a model that a foreign recipe leaves to its launcher. It can be planned, but not launched.
inline constexpr const char* kUnknownModelPath = "UNKNOWN_MODEL";

// One cell of a recipe file, checked.
struct Recipe {
  std::string name;
  Axes axes;
  Node tree;     // Complete in itself: the model's entry is in place, and there is no matrix.
  fs::path dir;  // What relative paths in it start from.

  std::string model;
  std::string vendor;  // amd, nvidia or empty.
  Engine engine;
  bool disaggregated = false;
  bool commit_from_matrix = false;  // The cell itself sets source.commit.
  size_t unused_cells = 0;          // Of the matrix that RecipeOptions::matrix left out.
  std::map<std::string, std::string> fallback_variables;  // For those that the caller's environment lacks.

  std::string label() const { return cell_label(name, axes); }
  Strings server_roles() const;  // server, or prefill and decode.
  Strings roles() const;         // With the router, if there is one.
  Layout layout(const std::string& role) const;

  // Equal for cells that differ only in how they evaluate, which can share a launch.
  std::string launch_key() const;
};

struct RecipeOptions {
  fs::path models;             // --models
  std::string vendor;          // --vendor; it beats the recipe's.
  std::string machine_vendor;  // Used when neither names one.
  std::vector<Override> overrides;
  Strings variations;  // Added to the recipe's own.
  bool matrix = true;  // False gives the one cell that the recipe describes without its matrix.
};

// Reads a recipe file and expands its matrix. Throws InputError.
std::vector<Recipe> load_recipes(const fs::path& file, const RecipeOptions& options);

// Changes one key of a tree, or appends to its flags.
void apply_override(Node& tree, const Override& change);

// From a tree such as Recipe::tree or a stored run's recipe.
Recipe read_recipe(Node tree, const fs::path& dir, Axes axes = {}, const std::string& machine_vendor = "");

}  // namespace evalbisect
