#pragma once

#include <string>
#include <vector>

#include "base/node.h"

namespace evalbisect {

inline constexpr size_t kMaxCells = 4096;

// A change to one key of a recipe. A key that ends in "+" appends to flags.
struct Override {
  std::string key;  // Dotted.
  Node value;
};

// From `--set key.path=value`. A value that opens with a bracket or a quote, or is null, is read as YAML.
Override parse_override(const std::string& text);

using Axes = std::vector<std::pair<std::string, std::string>>;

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

// "name [tp=2, concurrency=8]"
std::string cell_label(const std::string& name, const Axes& axes);

// A filter is terms joined by commas, all of which must hold. A term is KEY=VALUE, where KEY is an axis or
// the end of one, or else a glob for the recipe's name or an axis's value.
bool cell_matches(const std::string& filter, const std::string& name, const Axes& axes);

}  // namespace evalbisect
