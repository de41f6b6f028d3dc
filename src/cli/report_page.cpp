#include "cli/report_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/error.h"
#include "base/progress.h"
#include "model/differences.h"
#include "report/formats/html_report.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

constexpr size_t kChartedRuns = 60, kRepliesOfAFailure = 12, kRepliesOfAPass = 3;

// The newest run of its baseline that is at hand, else the cell's last pass.
const Run* run_to_set_beside(const Run& run, std::span<const Run> stored, CellEvidence& evidence) {
  for (const Run& other : std::views::reverse(stored)) {
    if (std::ranges::count(run.gate.baseline_runs, other.id) == 0) continue;
    evidence.earlier = "the baseline";
    return &other;
  }
  for (const Run& other : std::views::reverse(evidence.history)) {
    if (other.outcome != Outcome::kPass || other.id == run.id) continue;
    evidence.earlier = "the last pass";
    return &other;
  }
  return nullptr;
}

CellEvidence gather_evidence(const Run& run, std::span<const Run> stored) {
  CellEvidence evidence;
  for (auto other = stored.rbegin(); other != stored.rend() && evidence.history.size() + 1 < kChartedRuns;
       ++other) {
    if (!run.series.empty() && other->series == run.series && other->started < run.started &&
        !other->is_probe())
      evidence.history.push_back(*other);
  }
  std::ranges::reverse(evidence.history);
  evidence.history.push_back(run);
  try {
    std::vector<Answer> earlier_answers;
    if (const Run* earlier = run_to_set_beside(run, stored, evidence)) {
      evidence.earlier_id = earlier->id;
      evidence.differences = run_differences(load_run(earlier->dir), load_run(run.dir));
      earlier_answers = answers_to_show(*earlier);
    }
    evidence.replies = telling_replies(answers_to_show(run), earlier_answers,
                                       run.exit_code() == kExitPass ? kRepliesOfAPass : kRepliesOfAFailure);
  } catch (const InputError& error) {
    warn(fmt::format("the HTML report has no replies for {}: {}", run.cell, error.what()));
  }
  return evidence;
}

}  // namespace

std::string html_from_store(const Store& store, std::span<const Run> runs, const Document& more) {
  const std::vector<Run> stored = store.runs();
  return html_report(runs, more, [&](const Run& run) { return gather_evidence(run, stored); });
}

}  // namespace evalbisect
