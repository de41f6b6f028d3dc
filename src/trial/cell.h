#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/pattern.h"
#include "eval/settings.h"
#include "recipe/recipe.h"
#include "result/run.h"
#include "stats/gate.h"

namespace evalbisect {

// A recipe's `gate` section.
struct GateRules {
  std::optional<double> min_accuracy, min_accept_length;
  std::string metric;
  bool fingerprint = false;
  bool early_stop = true;
  double alpha = GateSettings{}.alpha;
  double margin = GateSettings{}.margin;
  std::optional<double> tau;
  int launches = 3;  // The most that `nightly` spends on a cell whose result stays in doubt.
};

GateRules read_gate_rules(const Node& gate, const Protocol& protocol);

// A recipe's `expect`: a failure that counts as a pass.
struct Expectation {
  Outcome outcome;
  std::string message;  // Must occur in the reason or at the end of the log, if given.
};

// A recipe's cell with every section read and checked. No dataset has been loaded yet.
struct Cell {
  Recipe recipe;
  EvalSettings eval;
  GateRules gate;
  std::optional<Expectation> expect;
  double startup_timeout = 0, stall_timeout = 0;
};

inline constexpr double kDefaultStallSeconds = 300;

// Throws InputError.
Cell read_cell(Recipe recipe);
std::vector<Cell> load_cells(const fs::path& file, RecipeOptions options);

// The cells that match any of the filters, or all if there are none. Throws InputError if a filter matches
// none.
std::vector<Cell> select_cells(std::vector<Cell> cells, const Strings& filters);

// The one cell that a command such as `run` works on: the recipe without its matrix, or the cell that
// `filter` picks from it. Throws InputError.
Cell load_one_cell(const fs::path& file, RecipeOptions options, const std::string& filter);

// The cells in order, gathered into those that can share a launch.
std::vector<std::vector<Cell>> group_by_launch(std::vector<Cell> cells);

}  // namespace evalbisect
