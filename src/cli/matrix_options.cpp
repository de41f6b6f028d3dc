#include "cli/matrix_options.h"

#include <fmt/format.h>

#include <set>

#include "base/clock.h"
#include "base/progress.h"
#include "recipe/quarantine_file.h"

namespace evalbisect {
namespace {

// `cells` are those that the file applies to.
void add_quarantine(NightlyOptions& options, const fs::path& file,
                    const std::vector<std::pair<std::string, Axes>>& cells, bool warns_of_unused) {
  for (const auto& [entry, where] : read_quarantine_file(file)) {
    bool used = false;
    for (const auto& [name, axes] : cells) {
      if (!cell_matches(entry.cell, name, axes)) continue;
      options.quarantine[cell_label(name, axes)].push_back(entry);
      used = true;
    }
    if (!used && warns_of_unused)
      warn(options.unused_quarantine.emplace_back(
          fmt::format("{}: no cell of these recipes matches '{}'", where.str(), entry.cell)));
  }
}

}  // namespace

void MatrixArguments::declare(Arguments& arguments) {
  arguments.option("recipes", "FILE", files, "The recipes").required();
  arguments.option("--cell", "FILTER", filters, "Only these cells of the matrix, such as tp=4 or 'kimi*'")
      .option("--shard", "I/N", shard, "Run part I of N, from 1")
      .option("--vary", "NAMES", recipe.variations,
              "Add cells that expose hidden faults: warm, long, concurrency, aggregated")
      .option("--time-budget", "TIME", time_budget, "Stop after this long, such as 6h")
      .flag("--fresh", fresh, "Start over instead of resuming");
  recipe.declare(arguments);
}

NightlyOptions MatrixArguments::options(const std::optional<std::string>& quarantine) const {
  const double deadline = time_budget.empty() ? HUGE_VAL : now() + parse_duration(time_budget);
  std::vector<Experiment> cells;
  std::set<std::string> labels;
  std::map<fs::path, std::vector<std::pair<std::string, Axes>>> by_quarantine_file;
  for (const std::string& file : files) {
    // A glob for the recipes takes it in too.
    if (files.size() > 1 && (is_quarantine_file(file) || file == quarantine)) continue;
    const fs::path known_failures = !quarantine           ? fs::path()
                                    : quarantine->empty() ? find_quarantine_file(file)
                                                          : fs::path(*quarantine);
    for (Experiment& cell : recipe.load(file, filters).cells) {
      if (!labels.insert(cell.label()).second) {
        throw InputError(
            {file},
            fmt::format("two cells are called '{}', so they would share a history; give each its own name",
                        cell.label()));
      }
      if (!known_failures.empty()) by_quarantine_file[known_failures].emplace_back(cell.name, cell.axes);
      cells.push_back(std::move(cell));
    }
  }
  warn_of_unused_candidate(cells);
  cells = select_cells(std::move(cells), filters);
  NightlyOptions options{.cells = std::move(cells), .deadline = deadline, .fresh = fresh};
  for (const auto& [file, own] : by_quarantine_file) add_quarantine(options, file, own, filters.empty());
  if (shard.empty()) return options;
  const Strings parts = split(shard, '/');
  const int64_t index = parse_int(parts[0]).value_or(0);
  const int64_t count = parts.size() == 2 ? parse_int(parts[1]).value_or(0) : 0;
  if (index < 1 || index > count)
    throw InputError(fmt::format("--shard takes I/N with I from 1 to N, not '{}'", shard));
  const size_t in_all = options.cells.size();
  options.cells = select_shard(std::move(options.cells), index, count);
  options.cells_elsewhere = in_all - options.cells.size();
  return options;
}

}  // namespace evalbisect
