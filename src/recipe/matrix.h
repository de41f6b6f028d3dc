#pragma once

#include <string>
#include <vector>

#include "model/experiment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

inline constexpr size_t kMaxCells = 4096;

// A change to one key of a recipe. A key that ends in "+" appends to flags.
struct Override {
  std::string key;  // Dotted.
  Node value;
};

// From `--set key.path=value`. A value that opens with a bracket or a quote, or is null, is read as YAML.
Override parse_override(const std::string& text);
std::vector<Override> parse_overrides(const Strings& texts);

void apply_override(Node& tree, const Override& change);

// One cell of a matrix: its labels, and what it changes in the recipe.
struct MatrixPoint {
  Axes axes;
  std::vector<Override> overrides;
};

// Every combination of the axes, the last varying fastest, less `exclude`, plus `include`. An axis on a key
// that `fixed` sets has that one value.
std::vector<MatrixPoint> expand_matrix(const Node& matrix, const std::vector<Override>& fixed);

// The conditions under which hidden faults show, each as an extra cell beside a plain one.
Strings variation_names();
std::vector<MatrixPoint> vary(const MatrixPoint& point, const Node& variation);

}  // namespace evalbisect
