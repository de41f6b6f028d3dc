#include "check/scoring/scoring.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/comparison_report.h"
#include "store/store.h"
#include "trial/comparison.h"

namespace evalbisect {
namespace {

struct CompareOptions {
  std::string before, after, metric, store;
  bool all = false;
  Output output;
};

int print_comparison(const CompareOptions& options) {
  const Store store(options.store);
  const Comparison comparison =
      compare_runs(store.find_run(options.before), store.find_run(options.after), options.metric);
  options.output.print(comparison_json(comparison), comparison_document(comparison, options.all));
  return kExitPass;
}

}  // namespace

void add_compare_command(Arguments top) {
  const auto options = std::make_shared<CompareOptions>();
  Arguments command = top.command("compare", "Show how two runs differ in scores, answers and settings");
  command.option("before", "RUN", options->before, "A run's id or folder").required();
  command.option("after", "RUN", options->after, "The run to compare with it").required();
  command.choice("--metric", metric_names(), options->metric, "Score by this (default: the second run's)")
      .flag("--all", options->all, "Show every changed answer in full");
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect compare 8f3a1c latest --format markdown");
  command.action([options] { return print_comparison(*options); });
}

}  // namespace evalbisect
