#include <fmt/format.h>
#include <set>

#include "base/clock.h"
#include "base/git.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "cli/commands.h"
#include "cli/report_files.h"
#include "cli/report_page.h"
#include "cli/run_output.h"
#include "report/formats/junit.h"
#include "report/matrix_summary.h"
#include "report/run_summary.h"
#include "report/triage.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "workflow/triage/failures.h"

namespace evalbisect {
namespace {

struct ReportOptions {
  Strings runs;
  std::string store, since, format = "text";
  bool json = false;
  ReportFiles files;
};

// A shard that died would otherwise leave a green report. After a week, a cell is taken to be retired.
void warn_of_missing_cells(std::span<const Run> all, std::span<const Run> reported, double since) {
  constexpr double kWeek = 7 * 24 * 3600;
  const std::string earliest = timestamp(since + kWeek);
  const std::string cutoff = timestamp(since);
  std::set<std::pair<std::string, std::string>> seen;
  for (const Run& run : reported) seen.insert({{run.cell, run.surroundings.hardware}, {run.cell, ""}});
  for (auto run = all.rbegin(); run != all.rend() && run->started >= earliest; ++run) {
    if (run->origin != "nightly" || run->patched || !run->branch.empty()) continue;
    const bool is_new = seen.emplace(run->cell, run->surroundings.hardware).second;
    seen.emplace(run->cell, "");
    if (is_new && run->started < cutoff)
      warn(fmt::format("{} is left out: it last ran on {}{}", run->cell, run->started.substr(0, 10),
                       run->surroundings.hardware.empty() ? "" : ", on " + run->surroundings.hardware));
  }
}

// Someone who tries an older commit by hand has not mended what the last nightly found.
bool looks_back(const Run& run, const std::vector<Run>& all) {
  if (run.origin != "run" || run.base_from != "commit" || run.inputs.repo.empty()) return false;
  const auto nightly = std::find_if(all.rbegin(), all.rend(), [&](const Run& other) {
    return other.origin == "nightly" && other.series == run.series && other.started <= run.started &&
           !other.patched && other.branch.empty();
  });
  if (nightly == all.rend() || !nightly->base || !run.base || nightly->base == run.base) return false;
  const auto repo = try_repository(run.inputs.repo);
  return !repo || !repo->find(*nightly->base) || !repo->find(*run.base) ||
         !repo->is_ancestor(*nightly->base, *run.base);
}

// A cell on other hardware is a result of its own. A run that ended before it learned its hardware is placed
// by its series. Runs of a patch or a side branch count only in a store that has no others.
std::vector<Run> latest_of_each_cell(const std::vector<Run>& all, std::optional<double> since) {
  const std::string earliest = since ? timestamp(*since) : "";
  std::vector<Run> latest;
  std::map<std::string, std::set<std::string>> seen;
  const auto of_main = [](const Run& run) { return !run.is_probe() && !run.patched && run.branch.empty(); };
  // Runs with no trial key are from before branches were recorded.
  const bool has_main =
      std::ranges::any_of(all, [&](const Run& run) { return of_main(run) && !run.trial_key.empty(); });
  for (auto run = all.rbegin(); run != all.rend() && run->started >= earliest; ++run) {
    // A pass with --no-baseline says less than the verdict against the baseline did.
    const bool unjudged = run->origin == "run" && run->outcome == Outcome::kPass &&
                          run->gate.baseline_runs.empty() &&
                          std::any_of(run, all.rend(), [&](const Run& earlier) {
                            return earlier.series == run->series && !earlier.gate.baseline_runs.empty();
                          });
    if (run->is_probe() || unjudged) continue;
    if (!of_main(*run) && (has_main || (run->patched && std::ranges::any_of(all, of_main)))) {
      if (!seen.contains(run->cell))
        warn(fmt::format("leaving out the runs of {} on {}; name a run to report it", run->cell,
                         run->patched ? "a patch" : "the branch " + run->branch));
      continue;
    }
    std::set<std::string>& places = seen[run->cell];
    const bool superseded =
        places.contains(run->surroundings.hardware) || (!run->series.empty() && places.contains(run->series));
    if (!superseded && looks_back(*run, all)) continue;
    places.insert({"", run->surroundings.hardware, run->series});
    if (superseded) continue;
    // The index still has the verdict of a run whose record has since been damaged.
    latest.push_back(
        unless_damaged("the details of run " + run->id, [&] { return load_run(run->dir); }).value_or(*run));
  }
  std::ranges::reverse(latest);
  if (since) warn_of_missing_cells(all, latest, *since);
  return latest;
}

int write_reports(const ReportOptions& options) {
  if (!options.runs.empty() && !options.since.empty())
    throw InputError("give either runs or --since, not both");
  const Store store(options.store);
  const std::vector<Run> stored = options.runs.empty() ? store.runs() : std::vector<Run>();
  std::vector<Run> runs =
      options.runs.empty()
          ? latest_of_each_cell(
                stored, options.since.empty() ? std::nullopt : std::optional(parse_duration(options.since)))
          : find_runs(store, options.runs);
  for (Run& run : runs) {
    if (!run.diagnosis) continue;
    run.reason = redact_quoted(run.reason);
    run.diagnosis->line = redact_quoted(run.diagnosis->line);
    for (std::string& line : run.diagnosis->tail) line = redact_quoted(line);
  }
  const std::vector<Triage> triages = stored_triages(store, runs);
  // So far they all tell of something left out, so a reader who sees only the report needs them too.
  const Strings warnings = warnings_given();
  const bool written = options.files.publish(store, runs, triages, std::nullopt, warnings, stored);
  if (options.json) {
    Strings all = warnings;
    std::ranges::move(all_warnings(runs), std::back_inserter(all));
    print_json({{"summary", verdict_headline(runs)},
                {"results", runs},
                {"failures", triage_json(triages)["failures"]},
                {"warnings", all}});
  } else if (options.format == "html") {
    print_text(html_from_store(store, {.runs = runs, .triages = triages, .warnings = warnings}, stored));
  } else if (options.format == "junit") {
    print_text(junit_xml(runs, triages, warnings));
  } else if (options.format == "markdown") {
    print_text(describe_warnings(warnings).append(morning_report(runs, triages, true)).markdown());
  } else {
    const bool one_named = runs.size() == 1 && !options.runs.empty();
    print_text((one_named ? summarise_run(runs[0], answers_to_show(runs[0])).append(triage_verdicts(triages))
                          : morning_report(runs, triages, false))
                   .text());
  }
  return written ? kExitPass : kExitNoVerdict;
}

}  // namespace

void add_report_command(Arguments top) {
  const auto options = std::make_shared<ReportOptions>();
  Arguments command = top.command("report", "Report stored runs as text, Markdown, JUnit XML or HTML");
  command.option("runs", "RUN", options->runs, "Ids or folders (default: the latest run of each cell)")
      .option("--since", "TIME", options->since, "Leave out cells not run within this time")
      .choice("--format", {"text", "markdown", "junit", "html"}, options->format,
              "What to print (default: text)")
      .flag("--json", options->json, "Print one JSON object");
  options->files.declare(command);
  declare_store(command, options->store);
  command.example("evalbisect report --html report.html");
  command.action([options] { return write_reports(*options); });
}

}  // namespace evalbisect
