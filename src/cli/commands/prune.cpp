#include "workflow/prune.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "workspace/sweep.h"

namespace evalbisect {
namespace {

struct PruneOptions {
  std::string age = "30d", store;
  bool dry_run = false;
  Output output;
};

int prune(const PruneOptions& options) {
  const Store store(options.store);
  const Pruned pruned = prune_store(store, parse_duration(options.age), options.dry_run, sweep_workspace);
  Json removed = Json::array();
  std::map<std::string, size_t> counts;
  uintmax_t bytes = 0;
  Document paths;
  for (const Pruned::Item& item : pruned.items) {
    removed.push_back({{"kind", item.kind}, {"path", item.path.string()}, {"bytes", item.bytes}});
    ++counts[item.kind];
    bytes += item.bytes;
    if (options.dry_run) paths.item(item.path.lexically_relative(store.root()));
  }
  paths.paragraph(fmt::format("{} {}, {}, {} and {} from {} ({:.1f} MB).",
                              options.dry_run ? "Would remove" : "Removed", count_of(counts["runs"], "run"),
                              count_of(counts["checkouts"], "checkout"), count_of(counts["builds"], "build"),
                              count_of(counts["other"], "other item"), store.root().string(),
                              static_cast<double>(bytes) / 1e6));
  if (pruned.spared_runs > 0) {
    paths.paragraph(
        fmt::format("Kept {}: baselines, each cell's latest results, and failures that still stand.",
                    count_of(pruned.spared_runs, "older run")));
  }
  options.output.print({{"dry_run", options.dry_run},
                        {"removed", removed},
                        {"bytes", bytes},
                        {"spared_runs", pruned.spared_runs}},
                       paths);
  return kExitPass;
}

}  // namespace

void add_prune_command(Arguments top) {
  const auto options = std::make_shared<PruneOptions>();
  Arguments command = top.command("prune", "Remove old runs, checkouts and builds; baselines stay");
  command.option("--older-than", "TIME", options->age, "What counts as old (default: 30d)")
      .flag("--dry-run", options->dry_run, "Only list what would go");
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect prune --older-than 14d");
  command.action([options] { return prune(*options); });
}

}  // namespace evalbisect
