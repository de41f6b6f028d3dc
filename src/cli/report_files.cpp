#include "cli/report_files.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/hash.h"
#include "base/process.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "cli/report_page.h"
#include "report/formats/junit.h"
#include "report/matrix_summary.h"
#include "report/triage.h"

namespace evalbisect {
namespace {

// GitHub and Buildkite both drop a whole summary that is over 1 MiB.
constexpr size_t kCiSummaryBytes = size_t{1} << 20;

// Whole lines of at most `limit` bytes in all, never ending inside a code block.
std::string clip_markdown(const std::string& text, size_t limit) {
  const std::string notice = "\nThe report is cut short here; `evalbisect report` gives all of it.\n";
  if (text.size() <= limit) return text;
  if (limit < notice.size()) throw std::runtime_error("it is full");
  size_t kept = 0;
  size_t end = 0;
  std::string fence;
  for (const std::string& line : split(text.substr(0, limit), '\n')) {
    end += line.size() + 1;
    if (end + notice.size() > limit) break;
    if (line.starts_with("```") && (fence.empty() || line == fence)) fence = fence.empty() ? line : "";
    if (fence.empty()) kept = end;
  }
  return text.substr(0, kept) + notice;
}

void append_step_summary(const fs::path& file, const std::string& markdown) {
  const size_t used = fs::is_regular_file(file) ? fs::file_size(file) : 0;
  const std::string text =
      clip_markdown((used > 0 ? "\n" : "") + markdown, kCiSummaryBytes - std::min(used, kCiSummaryBytes));
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND).get(), text, file);
}

void annotate_build(std::span<const Run> runs, const std::string& markdown) {
  // A retry replaces its annotation; other steps and shards keep theirs.
  std::string subject = env_value("BUILDKITE_STEP_ID");
  for (const Run& run : runs) subject += "\n" + run.cell;
  const int code = worst_exit_code(runs);
  const char* style = code == kExitFault ? "error" : code == kExitPass ? "success" : "warning";
  const CommandResult result = run_command({{"buildkite-agent", "annotate", "--style", style, "--context",
                                             "evalbisect-" + sha256(subject).substr(0, 12)}},
                                           60, clip_markdown(markdown, kCiSummaryBytes));
  if (!result.status.ok())
    throw std::runtime_error(
        fmt::format("buildkite-agent {}: {}", result.status.describe(), one_line(result.error)));
}

bool publish_or_warn(const std::string& what, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const std::exception& error) {
    warn(fmt::format("could not write {}: {}", what, error.what()));
    return false;
  }
}

}  // namespace

void ReportFiles::declare(Arguments& arguments) {
  arguments.option("--markdown", "FILE", markdown, "Write a summary in Markdown")
      .option("--junit", "FILE", junit, "Write JUnit XML, one test per cell");
  declare_page(arguments);
}

void ReportFiles::declare_page(Arguments& arguments) {
  arguments.option("--html", "FILE", html, "Write one page with pictures and links")
      .flag("--copy-logs", copy_logs, "Copy the page's logs to a folder beside it")
      .needs("--html");
}

bool ReportFiles::publish(const Store& store, std::span<const Run> runs, std::span<const Triage> triages,
                          const std::optional<Document>& instead, const Strings& warnings,
                          std::span<const Run> stored) const {
  const std::string summary =
      describe_warnings(warnings).append(instead ? *instead : morning_report(runs, triages, true)).markdown();
  bool written = true;
  if (!markdown.empty()) written &= publish_or_warn(markdown, [&] { write_file(markdown, summary); });
  if (!junit.empty())
    written &= publish_or_warn(junit, [&] { write_file(junit, junit_xml(runs, triages, warnings)); });
  if (!html.empty()) {
    const PageContent content{
        .runs = runs, .triages = triages, .warnings = warnings, .more = instead.value_or(Document())};
    written &= publish_or_warn(
        html, [&] { write_file(html, html_from_store(store, content, stored, {html, copy_logs})); });
  }
  if (const std::string file = env_value("GITHUB_STEP_SUMMARY"); !file.empty())
    publish_or_warn("GitHub's step summary", [&] { append_step_summary(file, summary); });
  if (env_value("BUILDKITE") == "true")
    publish_or_warn("the Buildkite annotation", [&] { annotate_build(runs, summary); });
  return written;
}

void ReportFiles::publish_page(const Store& store, const BisectResult& search) const {
  if (html.empty()) return;
  publish_or_warn(html, [&] { write_file(html, html_of_search(store, search, {html, copy_logs})); });
}

}  // namespace evalbisect
