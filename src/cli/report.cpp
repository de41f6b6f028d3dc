#include <set>

#include "base/clock.h"
#include "base/secrets.h"
#include "cli/commands.h"
#include "cli/report_files.h"
#include "cli/report_page.h"
#include "cli/run_output.h"
#include "report/junit.h"
#include "report/matrix_summary.h"
#include "report/run_summary.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

struct ReportOptions {
  Strings runs;
  std::string store, since, format = "text";
  bool json = false;
  ReportFiles files;
};

// A cell on other hardware is a result of its own. A run that ended before it learned its hardware is placed
// by its series.
std::vector<Run> latest_of_each_cell(const Store& store, const std::string& earliest) {
  std::vector<Run> latest;
  std::map<std::string, std::set<std::string>> seen;
  const std::vector<Run> all = store.runs();
  for (auto run = all.rbegin(); run != all.rend() && run->started >= earliest; ++run) {
    if (run->is_probe()) continue;
    std::set<std::string>& places = seen[run->cell];
    const bool superseded =
        places.contains(run->surroundings.hardware) || (!run->series.empty() && places.contains(run->series));
    places.insert({"", run->surroundings.hardware, run->series});
    if (superseded) continue;
    // The index still has the verdict of a run whose record has since been damaged.
    latest.push_back(
        unless_damaged("the details of run " + run->id, [&] { return load_run(run->dir); }).value_or(*run));
  }
  std::ranges::reverse(latest);
  return latest;
}

int write_reports(const ReportOptions& options) {
  if (!options.runs.empty() && !options.since.empty())
    throw InputError("give either runs or --since, not both");
  const Store store(options.store);
  std::vector<Run> runs =
      options.runs.empty()
          ? latest_of_each_cell(store, options.since.empty() ? "" : timestamp(parse_duration(options.since)))
          : find_runs(store, options.runs);
  for (Run& run : runs) {
    if (!run.diagnosis) continue;
    run.reason = redact_quoted(run.reason);
    run.diagnosis->line = redact_quoted(run.diagnosis->line);
    for (std::string& line : run.diagnosis->tail) line = redact_quoted(line);
  }
  const bool written = options.files.publish(store, runs);
  if (options.json) {
    print_json({{"summary", verdict_headline(runs)}, {"results", runs}});
  } else if (options.format == "html") {
    print_text(html_from_store(store, runs));
  } else if (options.format == "junit") {
    print_text(junit_xml(runs));
  } else if (options.format == "markdown") {
    print_text(summarise_runs(runs).markdown());
  } else {
    const bool one_named = runs.size() == 1 && !options.runs.empty();
    print_text((one_named ? summarise_run(runs[0], answers_to_show(runs[0])) : summarise_runs(runs)).text());
  }
  return written ? kExitPass : kExitNoVerdict;
}

}  // namespace

void add_report_command(Arguments top) {
  const auto options = std::make_shared<ReportOptions>();
  Arguments command = top.command("report", "Write stored runs as text, Markdown, JUnit XML or HTML");
  command.option("runs", "RUN", options->runs, "Ids or folders (default: the latest run of each cell)")
      .option("--since", "TIME", options->since, "Leave out cells whose latest run is older, such as 24h")
      .choice("--format", {"text", "markdown", "junit", "html"}, options->format,
              "What to print (default: text)")
      .flag("--json", options->json, "Print one JSON object");
  options->files.declare(command);
  declare_store(command, options->store);
  command.example("evalbisect report --html report.html");
  command.action([options] { return write_reports(*options); });
}

}  // namespace evalbisect
