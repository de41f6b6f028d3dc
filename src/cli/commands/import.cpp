#include <fmt/format.h>

#include "base/clock.h"
#include "base/environment.h"
#include "base/progress.h"
#include "ci/files/file_import.h"
#include "ci/services/service_import.h"
#include "cli/commands.h"
#include "cli/output.h"

namespace evalbisect {
namespace {

struct ImportOptions {
  Strings files;
  FileFacts facts;
  ServiceQuery query;
  std::string since = "14d", max_wait = "15m";
  std::string repo, store;
  std::optional<double> min_accuracy;
  Output output;
};

// Judges a server against the samples. Where they do not say which server, the shell's URL does.
std::string eval_command(const ImportedBaseline& baseline, const std::string& store) {
  Strings words = baseline.arguments;
  words.insert(words.end(), {"--baseline", baseline.run});
  if (!store.empty()) words.insert(words.end(), {"--store", store});
  const std::string url =
      baseline.url.empty() ? R"("${URL:-http://127.0.0.1:8000}")" : shell_quote(baseline.url);
  return fmt::format("evalbisect eval --url {} {}", url, shell_join(words));
}

Document describe_import(const ImportSummary& summary, const Strings& commands) {
  const auto count = [](size_t number, const char* noun) { return number > 0 ? count_of(number, noun) : ""; };
  Document document;
  document
      .paragraph(fmt::format("Imported {} from {}.", count_of(summary.results, "new result"),
                             count_of(summary.jobs, "job")))
      .fact("Read anew", count(summary.revised, "job"))
      .fact("Copied", count(summary.copied_runs, "run"))
      .fact("Already there", count(summary.known, "job"))
      .fact("Already there", count(summary.known_runs, "workflow run"))
      .fact("No verdict in", count(summary.without_verdicts, "job"))
      .fact("Not read", summary.skipped > 0 ? std::to_string(summary.skipped) : "");
  if (!commands.empty())
    document.paragraph("To judge a server against the samples:").code(join(commands, "\n"));
  return document;
}

int finish_import(const ImportOptions& options, Importer& importer, const std::string& error) {
  importer.flush();
  const ImportSummary& summary = importer.summary();
  Strings baselines;
  Strings commands;
  for (const ImportedBaseline& baseline : summary.baselines) {
    baselines.push_back(baseline.run);
    commands.push_back(eval_command(baseline, options.store));
  }
  Json object{{"jobs", summary.jobs},
              {"results", summary.results},
              {"known", summary.known},
              {"revised", summary.revised},
              {"known_runs", summary.known_runs},
              {"without_verdicts", summary.without_verdicts},
              {"copied_runs", summary.copied_runs},
              {"baselines", baselines},
              {"next", commands},
              {"written", summary.written},
              {"skipped", summary.skipped},
              {"problems", summary.problems}};
  if (!error.empty()) object["error"] = error;
  options.output.print(object, describe_import(summary, commands));
  if (!error.empty()) say("error: " + error);
  return error.empty() ? kExitPass : kExitUsage;
}

int import_files(const ImportOptions& options) {
  if (options.files.empty())
    throw InputError("name files to import, or `github` or `buildkite`; --help shows the usage");
  const Store store(options.store);
  Importer importer(store, options.repo, options.min_accuracy);
  FileFacts facts = options.facts;
  if (!facts.base.empty()) facts.base = importer.commit_named(facts.base, {"--base"});
  FileImport files(importer, facts);
  for (const std::string& file : options.files) files.import(file == "-" ? "/dev/stdin" : file);
  const ImportSummary& summary = importer.summary();
  const bool all_refused = summary.skipped > 0 && !summary.read_anything();
  return finish_import(options, importer, all_refused ? summary.problems[0] : files.usage_error());
}

std::string first_given(const Strings& values) {
  const auto found = std::ranges::find_if(values, [](const std::string& value) { return !value.empty(); });
  return found == values.end() ? "" : *found;
}

int import_service(const ImportOptions& options, bool github) {
  ServiceQuery query = options.query;
  query.since = parse_since(options.since);
  query.max_wait = parse_duration(options.max_wait);
  if (github) {
    query.api_url = first_given({query.api_url, env_value("GITHUB_API_URL"), "https://api.github.com"});
    query.token = first_given({env_value("GITHUB_TOKEN"), env_value("GH_TOKEN")});
  } else {
    query.api_url =
        first_given({query.api_url, env_value("BUILDKITE_API_URL"), "https://api.buildkite.com/v2"});
    query.token = env_value("BUILDKITE_API_TOKEN");
  }
  const Store store(options.store);
  Importer importer(store, options.repo, options.min_accuracy);
  (github ? import_github : import_buildkite)(importer, query);
  return finish_import(options, importer, "");
}

void declare_import_options(Arguments& command, ImportOptions& options) {
  command.option("--repo", "DIR", options.repo, "A clone, to find base commits now")
      .option("--min-accuracy", "X", options.min_accuracy,
              "The floor for scores without a verdict (default: 0.1 for GSM8K)", 0, 1);
  declare_store(command, options.store);
  options.output.declare(command);
}

void declare_service_options(Arguments& command, ImportOptions& options) {
  command.option("--since", "WHEN", options.since, "A date such as 2026-10-01, or an age (default: 14d)")
      .option("--branch", "NAME", options.query.branch, "Only this branch")
      .option("--job", "TEXT", options.query.job, "Only jobs with this in their name")
      .option("--api-url", "URL", options.query.api_url, "The API's root; the token goes only to its host")
      .option("--max-wait", "TIME", options.max_wait, "The longest wait for a rate limit (default: 15m)");
  declare_import_options(command, options);
}

}  // namespace

void add_import_command(Arguments top) {
  const auto options = std::make_shared<ImportOptions>();
  Arguments files = top.command("import", "Add results from other CI jobs to the history");
  files
      .option("files", "PATH", options->files,
              "Job logs, JUnit XML, lm-eval's output, CSV, JSON Lines, stores, or folders")
      .option("--base", "COMMIT", options->facts.base, "The base commit, for files that name none")
      .option("--test", "NAME", options->facts.test, "The name of a score or suite that has none")
      .option("--config", "NAME", options->facts.config, "Keep these results as a separate series")
      .option("--runner", "NAME", options->facts.runner, "Where they ran")
      .option("--image", "NAME", options->facts.image, "Their container image")
      .example("evalbisect import logs/ results.csv");
  declare_import_options(files, *options);
  files.action([options] { return import_files(*options); });

  Arguments github = files.command("github", "Fetch job logs from GitHub Actions, with $GITHUB_TOKEN");
  github.option("repository", "NAME", options->query.project, "As OWNER/NAME")
      .required()
      .option("--workflow", "FILE", options->query.workflow, "Only this workflow")
      .option("--event", "NAME", options->query.event, "Only runs of this event, such as schedule")
      .example("evalbisect import github sgl-project/sglang --workflow pr-test-amd.yml --job disagg");
  declare_service_options(github, *options);
  github.action([options] { return import_service(*options, true); });

  Arguments buildkite =
      files.command("buildkite", "Fetch job logs from Buildkite, with $BUILDKITE_API_TOKEN");
  buildkite.option("pipeline", "NAME", options->query.project, "As ORGANISATION/NAME")
      .required()
      .example("evalbisect import buildkite vllm/ci --branch main --job gsm8k");
  declare_service_options(buildkite, *options);
  buildkite.action([options] { return import_service(*options, false); });
}

}  // namespace evalbisect
