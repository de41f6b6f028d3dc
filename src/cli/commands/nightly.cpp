#include "workflow/nightly.h"

#include "cli/commands.h"
#include "cli/matrix_options.h"
#include "cli/report_files.h"
#include "cli/run_output.h"
#include "cli/triage_options.h"
#include "report/matrix_summary.h"
#include "report/triage.h"
#include "trial/trial.h"

namespace evalbisect {
namespace {

struct NightlyArguments {
  Strings baselines;
  std::string store, quarantine;
  MatrixArguments matrix;
  TriageArguments triage;
  ReportFiles reports;
  Output output;
};

int nightly(const NightlyArguments& arguments) {
  const Store store(arguments.store);
  NightlyOptions options = arguments.matrix.options(arguments.quarantine);
  options.warnings = warn_of_edits(options.cells, "a nightly tests HEAD");
  options.baseline_runs = find_runs(store, arguments.baselines);
  arguments.triage.check(store);
  RealLauncher launcher(store);
  const NightlyResult result = run_nightly(options, launcher, store);
  Json object{
      {"results", result.runs}, {"launches", result.launches}, {"warnings", all_warnings(result.runs)}};
  const std::vector<Triage> triages = arguments.triage.run(options, result, launcher, store);
  if (arguments.triage.wanted) object.update(triage_json(triages));
  arguments.reports.publish(store, result.runs, triages);
  arguments.output.print(object, morning_report(result.runs, triages, arguments.output.format == "markdown"));
  return worst_exit_code(result.runs);
}

}  // namespace

void add_nightly_command(Arguments top) {
  const auto arguments = std::make_shared<NightlyArguments>();
  Arguments command = top.command("nightly", "Run each cell of a matrix and compare it with its baseline");
  arguments->matrix.recipe.target.declare(command);
  arguments->matrix.declare(command);
  command.option("--baseline", "RUN", arguments->baselines, "Use this run as the baseline");
  command.option("--quarantine", "FILE", arguments->quarantine,
                 "Known failures (default: the nearest quarantine.yaml at or above each recipe)");
  arguments->triage.declare(command);
  declare_store(command, arguments->store);
  arguments->reports.declare(command);
  arguments->output.declare(command);
  command.example("evalbisect nightly recipes/*.yaml --repo ../sglang --bisect --html nightly.html");
  command.action([arguments] { return nightly(*arguments); });
}

}  // namespace evalbisect
