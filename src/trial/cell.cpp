#include "trial/cell.h"

#include <fmt/format.h>

#include "base/progress.h"
#include "base/secrets.h"
#include "eval/scoring.h"
#include "recipe/plan.h"
#include "runner/machine.h"
#include "trial/log_scanner.h"
#include "trial/site.h"

namespace evalbisect {
namespace {

std::optional<Expectation> read_expectation(const Node& expect) {
  if (!expect) return std::nullopt;
  if (expect.is_map()) expect.allow_keys({"outcome", "message"});
  Strings choices;
  for (const std::string_view name : names(Outcome{})) {
    if (*parse_name<Outcome>(name) <= Outcome::kBuildFailed) choices.emplace_back(name);
  }
  const Outcome outcome =
      *parse_name<Outcome>((expect.is_map() ? expect.require("outcome") : expect).one_of(choices));
  if (outcome == Outcome::kPass) return std::nullopt;
  return Expectation{outcome, expect.is_map() ? expect["message"].string() : ""};
}

std::string list_cells(const std::vector<Cell>& cells) {
  std::string text;
  for (size_t i = 0; i < std::min<size_t>(cells.size(), 20); ++i) text += "\n  " + cells[i].recipe.label();
  return cells.size() > 20 ? text + "\n  ..." : text;
}

}  // namespace

GateRules read_gate_rules(const Node& gate, const Protocol& protocol) {
  gate.allow_keys({"min_accuracy", "min_accept_length", "metric", "fingerprint", "early_stop", "alpha",
                   "margin", "tau", "launches"});
  GateRules rules{.min_accuracy = gate["min_accuracy"].number(0, 1),
                  .min_accept_length = gate["min_accept_length"].number(1, 1000),
                  .metric = gate["metric"].one_of(metric_names(), protocol.metrics[0]),
                  .fingerprint = gate["fingerprint"].boolean(),
                  .early_stop = gate["early_stop"].boolean(true),
                  .tau = gate["tau"].number(0, 0.5)};
  rules.alpha = gate["alpha"].number(1e-6, 0.5).value_or(rules.alpha);
  rules.margin = gate["margin"].number(0.001, 1).value_or(rules.margin);
  rules.launches = gate["launches"].integer(1, 20).value_or(rules.launches);
  return rules;
}

Cell read_cell(Recipe recipe) {
  const Variables variables = launch_variables(recipe, {.caller = current_environment()});
  const auto section = [&](const char* key) { return variables.expand_all(recipe.tree[key]); };
  Cell cell{.eval = read_eval_settings(section("eval"), recipe.dir)};
  cell.gate = read_gate_rules(section("gate"), *cell.eval.protocol);
  cell.expect = read_expectation(recipe.tree["expect"]);
  if (cell.expect) protect_in_logs(cell.expect->message);
  protect_in_logs(kWordsOfAnyLog);
  cell.startup_timeout = section("timeouts")["startup"].seconds(1800);
  cell.stall_timeout = section("timeouts")["stall"].seconds(kDefaultStallSeconds);
  runner_settings(recipe);
  cell.recipe = std::move(recipe);
  return cell;
}

std::vector<Cell> load_cells(const fs::path& file, RecipeOptions options) {
  options.machine_vendor = gpu_vendor();
  std::vector<Cell> cells;
  for (Recipe& recipe : load_recipes(file, options)) cells.push_back(read_cell(std::move(recipe)));
  return cells;
}

std::vector<Cell> select_cells(std::vector<Cell> cells, const Strings& filters) {
  const auto matches = [](const std::string& filter, const Cell& cell) {
    return cell_matches(filter, cell.recipe.name, cell.recipe.axes);
  };
  for (const std::string& filter : filters) {
    if (std::ranges::none_of(cells, [&](const Cell& cell) { return matches(filter, cell); })) {
      throw InputError(fmt::format("no cell matches '{}'; the cells are:{}", filter, list_cells(cells)));
    }
  }
  std::erase_if(cells, [&](const Cell& cell) {
    return !filters.empty() &&
           std::ranges::none_of(filters, [&](const std::string& filter) { return matches(filter, cell); });
  });
  return cells;
}

Cell load_one_cell(const fs::path& file, RecipeOptions options, const std::string& filter) {
  options.matrix = !filter.empty();
  std::vector<Cell> cells =
      select_cells(load_cells(file, options), filter.empty() ? Strings{} : Strings{filter});
  if (cells.size() > 1) {
    throw InputError(fmt::format("'{}' matches {} cells, and this command takes one:{}", filter, cells.size(),
                                 list_cells(cells)));
  }
  if (const size_t unused = cells[0].recipe.unused_cells) {
    warn(fmt::format("{} has a matrix of {} cells, which is not used; --cell picks one",
                     file.filename().string(), unused));
  }
  return std::move(cells[0]);
}

std::vector<std::vector<Cell>> group_by_launch(std::vector<Cell> cells) {
  std::vector<std::vector<Cell>> launches;
  std::map<std::string, size_t> index_of;
  for (Cell& cell : cells) {
    const auto [entry, fresh] = index_of.emplace(cell.recipe.launch_key(), launches.size());
    if (fresh) launches.emplace_back();
    launches[entry->second].push_back(std::move(cell));
  }
  return launches;
}

}  // namespace evalbisect
