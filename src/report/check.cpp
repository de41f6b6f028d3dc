#include "report/check.h"

#include <fmt/format.h>

#include "model/hints.h"
#include "report/comparison_report.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

std::string verdict_words(CheckVerdict verdict) {
  constexpr std::array kWords{"pass",       "same fingerprint", "fixed", "already failing",
                              "regression", "no verdict"};
  return kWords.at(static_cast<size_t>(verdict));
}

std::string check_headline(const CheckResult& result) {
  Strings parts;
  for (const std::string_view name : names(CheckVerdict{})) {
    const CheckVerdict verdict = *parse_name<CheckVerdict>(name);
    if (const auto count = std::ranges::count(result.cells, verdict, &CheckedCell::verdict))
      parts.insert(parts.begin(), fmt::format("{} {}", count, verdict_words(verdict)));
  }
  const auto has = [&](int code) {
    return std::ranges::count(result.cells, code, &CheckedCell::exit_code) > 0;
  };
  if (result.cells.empty()) return "Nothing was run: this change touches no recipe's watched paths";
  return (has(kExitFault)       ? "FAIL, this change breaks something: "
          : has(kExitNoVerdict) ? "NO VERDICT: "
                                : "PASS: ") +
         join(parts, ", ");
}

std::string side_text(const Run& run) {
  const bool scored = run.outcome == Outcome::kPass || run.outcome == Outcome::kAccuracyRegression ||
                      run.outcome == Outcome::kInconclusive;
  if (run.id.empty()) return "not run";
  if (!scored || !run.tally.accuracy) return name_of(run.outcome);
  return fmt::format("{:.3f} ({}/{})", *run.tally.accuracy, run.tally.correct, run.tally.answered);
}

std::string base_origin(const CheckedCell& cell) {
  if (!cell.base_from_store) return "launched now";
  return cell.base_behind == 0
             ? "stored"
             : fmt::format("stored, of {}, {} earlier", short_commit(cell.base->base.value_or("")),
                           count_of(cell.base_behind, "commit"));
}

}  // namespace

Document check_report(const CheckResult& result) {
  Document document;
  document.heading(check_headline(result))
      .fact("merge base", short_commit(result.merge_base))
      .fact("head", short_commit(result.head) + (result.has_edits ? ", with uncommitted edits" : ""))
      .fact("not affected, so not run", join(result.left_out, "; "));
  std::vector<Strings> rows;
  for (const CheckedCell& cell : result.cells) {
    const Run& base = *cell.base;
    const bool comparable =
        base.complete() && cell.head.complete() && base.tally.accuracy && cell.head.tally.accuracy;
    rows.push_back(
        {cell.cell, side_text(base), side_text(cell.head),
         comparable ? fmt::format("{:+.3f}", *cell.head.tally.accuracy - *base.tally.accuracy) : "",
         verdict_words(cell.verdict), base_origin(cell)});
  }
  if (!rows.empty())
    document.table({"cell", "before", "after", "change", "verdict", "base run"}, std::move(rows));
  for (const CheckedCell& cell : result.cells) {
    Strings warnings = warnings_of(cell.head);
    std::ranges::move(caveats_of(cell.head), std::back_inserter(warnings));
    if (cell.verdict == CheckVerdict::kPass && cell.differences.empty() && warnings.empty()) continue;
    document.heading(cell.cell + ": " + verdict_words(cell.verdict), 3).paragraph(cell.reason);
    for (const std::string& warning : warnings) document.item(warning);
    document.append(differences_table(cell.differences));
    if (!cell.reproduce.empty()) document.code(cell.reproduce);
  }
  return document;
}

std::vector<Run> runs_as_checked(const CheckResult& result) {
  std::vector<Run> runs;
  for (const CheckedCell& cell : result.cells) {
    Run& run = runs.emplace_back(cell.head);
    run.reason = cell.reason;
    if (run.exit_code() == cell.exit_code()) continue;
    run.notes.push_back(verdict_words(cell.verdict) + "; the run itself ended as " + name_of(run.outcome));
    run.expected.reset();
    run.as_expected = cell.exit_code() == kExitPass;
    if (cell.exit_code() != kExitPass)
      run.outcome = cell.exit_code() == kExitFault ? Outcome::kStartupFailed : Outcome::kInconclusive;
  }
  return runs;
}

}  // namespace evalbisect
