#include "report/matrix_summary.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/unicode.h"
#include "model/hints.h"
#include "report/matrix_table.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kListedFindings = 30, kNamedCells = 3;

size_t count_exits(std::span<const Run> runs, int code) {
  return std::ranges::count(runs, code, &Run::night_exit_code);
}

void add_findings(Document& document, const std::string& title, const Strings& lines) {
  if (lines.empty()) return;
  document.paragraph(title);
  for (const std::string& line : std::span(lines).first(std::min(lines.size(), kListedFindings)))
    document.item(line);
  if (lines.size() > kListedFindings)
    document.item(
        fmt::format("and {} more; --json and --junit have them all", lines.size() - kListedFindings));
}

std::string failure_line(const Run& run) {
  std::string line = fmt::format("{}: {}{}: {}", run.cell, name_of(run.outcome),
                                 run.role ? " in " + run.at_fault() : "", one_line(run.reason, 400));
  if (run.outcome == Outcome::kAccuracyRegression && !run.tally.losses.empty())
    line += "; lost: " + describe_losses(run.tally);
  if (!run.id.empty()) line += fmt::format(" (run {})", run.id);
  if (run.quarantine) line += "; " + describe_quarantine(run);
  if (const std::string differences = describe_baseline_differences(run);
      !differences.empty() && !run.quarantined())
    line += ". Since the baseline: " + differences;
  return line;
}

Strings quarantine_lines(std::span<const Run> runs) {
  Strings lines;
  for (const Run& run : runs) {
    if (run.quarantined()) lines.push_back(failure_line(run));
  }
  return lines;
}

Strings failure_lines(std::span<const Run> runs, int code) {
  Strings lines;
  std::vector<const Run*> unreached;
  for (const Run& run : runs) {
    if (run.night_exit_code() != code) continue;
    if (run.id.empty()) {
      unreached.push_back(&run);
    } else {
      lines.push_back(failure_line(run));
    }
  }
  if (unreached.size() == 1) lines.push_back(failure_line(*unreached[0]));
  if (unreached.size() > 1)
    lines.push_back(fmt::format("{} cells were not run: {}", unreached.size(), unreached[0]->reason));
  return lines;
}

// Each text once, in order, with the cells that it is true of.
std::vector<std::pair<std::string, std::string>> by_text(std::span<const Run> runs,
                                                         Strings (*texts_of)(const Run&)) {
  Strings order;
  std::map<std::string, Strings> cells_by_text;
  for (const Run& run : runs) {
    for (const std::string& text : texts_of(run)) {
      Strings& cells = cells_by_text[text];
      if (cells.empty()) order.push_back(text);
      if (cells.empty() || cells.back() != run.cell) cells.push_back(run.cell);
    }
  }
  std::vector<std::pair<std::string, std::string>> lines;
  for (const std::string& text : order) {
    const Strings& cells = cells_by_text[text];
    lines.emplace_back(text, cells.size() == runs.size() && cells.size() > 1 ? "every cell"
                             : cells.size() > kNamedCells                    ? count_of(cells.size(), "cell")
                                                                             : join(cells, ", "));
  }
  return lines;
}

Strings warning_lines(std::span<const Run> runs) {
  Strings lines;
  for (const auto& [warning, cells] : by_text(runs, warnings_of)) lines.push_back(cells + ": " + warning);
  return lines;
}

Strings caveat_lines(std::span<const Run> runs) {
  Strings lines;
  for (const auto& [caveat, cells] : by_text(runs, caveats_of))
    lines.push_back(fmt::format("{} ({})", caveat, cells));
  return lines;
}

std::string span_of(const std::vector<int>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return least == most ? std::to_string(least) : fmt::format("{} to {}", least, most);
}

void add_coverage(Document& document, std::span<const Run> runs) {
  std::vector<int> questions;
  std::vector<int> in_flight;
  std::optional<int> longest_prompt;
  size_t warm = 0;
  size_t verified = 0;
  size_t unverified = 0;
  size_t ungated = 0;
  for (const Run& run : runs) {
    if (run.outcome != Outcome::kPass || run.exit_code() != kExitPass || run.tally.answered == 0) continue;
    questions.push_back(run.tally.answered);
    in_flight.push_back(run.tally.peak_in_flight);
    longest_prompt = std::max(longest_prompt, run.tally.longest_prompt);
    warm += run.tally.passes > 1 ? 1 : 0;
    verified += run.transfer == "verified" ? 1 : 0;
    unverified += run.transfer == "not_verified" ? 1 : 0;
    ungated += run.gated ? 0 : 1;
  }
  if (questions.empty()) return;
  Strings parts{span_of(questions) + " questions", fmt::format("peak {} in flight", span_of(in_flight))};
  if (longest_prompt) parts.push_back(fmt::format("prompts up to {} tokens", *longest_prompt));
  parts.push_back(warm == 0 ? "no warm second pass" : "a warm second pass in " + count_of(warm, "cell"));
  if (verified > 0) parts.push_back("KV transfer verified in " + count_of(verified, "cell"));
  if (unverified > 0) parts.push_back("KV transfer not verified in " + count_of(unverified, "cell"));
  std::string text = fmt::format("The passing cells covered {}.", join(parts, ", "));
  if (ungated > 0) text += fmt::format(" {} had no floor and no baseline.", count_of(ungated, "cell"));
  document.paragraph(text);
}

}  // namespace

int worst_exit_code(std::span<const Run> runs) {
  if (count_exits(runs, kExitFault) > 0) return kExitFault;
  return count_exits(runs, kExitNoVerdict) > 0 ? kExitNoVerdict : kExitPass;
}

std::string verdict_headline(std::span<const Run> runs) {
  if (runs.empty()) return "No runs to report";
  Strings parts;
  const size_t quarantined = std::ranges::count_if(runs, &Run::quarantined);
  for (const auto& [count, words] : {std::pair(count_exits(runs, kExitFault), "failed"),
                                     {count_exits(runs, kExitNoVerdict), "with no verdict"},
                                     {quarantined, "quarantined"},
                                     {count_exits(runs, kExitPass) - quarantined, "passed"}}) {
    if (count > 0) parts.push_back(fmt::format("{} {}", count, words));
  }
  const int worst = worst_exit_code(runs);
  const char* verdict = worst == kExitFault ? "FAIL" : worst == kExitPass ? "PASS" : "NO VERDICT";
  return fmt::format("{}: {}", verdict, join(parts, ", "));
}

Document describe_matrix(std::span<const Run> runs) {
  Document document;
  for (MatrixTable& matrix : matrix_tables(runs)) {
    if (!matrix.caption.empty()) document.paragraph(matrix.caption);
    document.table(std::move(matrix.header), std::move(matrix.rows));
  }
  return document;
}

Document describe_findings(std::span<const Run> runs) {
  Document document;
  add_findings(document, "Failed:", failure_lines(runs, kExitFault));
  add_findings(document, "No verdict:", failure_lines(runs, kExitNoVerdict));
  add_findings(document, "Quarantined:", quarantine_lines(runs));
  add_findings(document, "Warnings:", warning_lines(runs));
  add_findings(document, "Caveats:", caveat_lines(runs));
  add_coverage(document, runs);
  return document;
}

Document describe_runs(std::span<const Run> runs) {
  return describe_matrix(runs).append(describe_findings(runs));
}

Strings all_warnings(std::span<const Run> runs) {
  Strings lines = warning_lines(runs);
  std::ranges::move(caveat_lines(runs), std::back_inserter(lines));
  return lines;
}

Document describe_warnings(const Strings& warnings) {
  Document document;
  add_findings(document, "This report is incomplete:", warnings);
  return document;
}

Document summarise_runs(std::span<const Run> runs) {
  return Document().heading(verdict_headline(runs)).append(describe_runs(runs));
}

}  // namespace evalbisect
