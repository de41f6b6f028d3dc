#include "check/scoring/scoring.h"
#include "cli/commands.h"
#include "cli/output.h"
#include "report/comparison_report.h"
#include "store/store.h"
#include "trial/comparison.h"

namespace evalbisect {
namespace {

struct RescoreOptions {
  std::string run, metric, store;
  bool all = false;
  Output output;
};

int print_rescoring(const RescoreOptions& options) {
  const Comparison comparison = rescore_run(Store(options.store).find_run(options.run), options.metric);
  options.output.print(rescoring_json(comparison), rescoring_document(comparison, options.all));
  return kExitPass;
}

}  // namespace

void add_rescore_command(Arguments top) {
  const auto options = std::make_shared<RescoreOptions>();
  Arguments command = top.command("rescore", "Score a run's stored replies again, with no server");
  command.option("run", "RUN", options->run, "Its id or folder; it is not changed").required();
  command
      .choice("--metric", metric_names(), options->metric,
              "numeric compares by value (default: the run's own)")
      .flag("--all", options->all, "List every answer whose score changes");
  declare_store(command, options->store);
  options->output.declare(command);
  command.example("evalbisect rescore latest --metric numeric");
  command.action([options] { return print_rescoring(*options); });
}

}  // namespace evalbisect
