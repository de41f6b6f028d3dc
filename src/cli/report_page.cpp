#include "cli/report_page.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "base/error.h"
#include "base/progress.h"
#include "history/flaky.h"
#include "model/differences.h"
#include "report/formats/html_report.h"
#include "report/verdict.h"
#include "store/run_folder.h"
#include "workflow/triage/failures.h"

namespace evalbisect {
namespace {

constexpr size_t kRepliesOfAFailure = 12, kRepliesOfAPass = 3;

// A row outlives a change of protocol, which starts a new series. A run that ended before it learned its
// hardware is placed by its series; one that never began goes with any. A probe, and the first run of a
// branch or a patch, are set beside the main branch.
std::vector<const Run*> earlier_runs(const Run& run, std::span<const Run* const> of_its_cell) {
  std::vector<const Run*> alike;
  std::vector<const Run*> of_main;
  for (const Run* other : of_its_cell) {
    const bool same_place = other->surroundings.hardware == run.surroundings.hardware ||
                            (!run.series.empty() && other->series == run.series) ||
                            (run.series.empty() && run.surroundings.hardware.empty());
    if (!same_place || (!run.id.empty() && other->started >= run.started)) continue;
    if (other->branch == run.branch && other->patched == run.patched) alike.push_back(other);
    if (other->branch.empty() && !other->patched) of_main.push_back(other);
  }
  return alike.empty() || run.is_probe() ? of_main : alike;
}

void add_histories(PageContent& content, std::span<const Run> stored) {
  std::map<std::string, std::vector<const Run*>> by_cell;
  for (const Run& run : stored) {
    content.stored.emplace(run.id, &run);
    if (!run.is_probe()) by_cell[run.cell].push_back(&run);
  }
  for (const Run& run : content.runs) content.cells.push_back({&run, earlier_runs(run, by_cell[run.cell])});
}

// The triage that an earlier night's failure was listed in. stored_triages() would consult the repository for
// each run, which is too slow for a year of them; so the page says on which night this one was made.
const Triage* triage_that_lists(const Run& run, const std::string& last_pass,
                                std::span<const Triage> triages) {
  const auto found = std::ranges::find_if(triages, [&](const Triage& triage) {
    const Run& first = triage.failure;
    return first.outcome == run.outcome && first.branch == run.branch &&
           (first.started <= run.started || first.job == run.job) &&
           std::ranges::any_of(triage.cells, [&](const TriagedCell& cell) {
             return cell.series == run.series && cell.last_pass == last_pass;
           });
  });
  return found == triages.end() ? nullptr : &*found;
}

// A failure with a culprit is no sign of flakiness, however soon it was mended.
void add_findings_and_flakiness(PageContent& content, const Store& store) {
  std::set<std::string> explained;
  const auto note = [&](const std::string& id, const Triage& triage) {
    const Verdict verdict = triage_verdict(triage);
    content.findings[id] =
        fmt::format("{} (triage of {})", verdict.headline, triage.failure.started.substr(0, 10));
    if (verdict.blames()) explained.insert(id);
  };
  for (const Triage& triage : content.triages) {
    for (const std::string& id : triage.runs) note(id, triage);
  }
  const std::vector<Triage> triages = read_triages(store);
  for (CellHistory& cell : content.cells) {
    std::string last_pass;
    for (const Run* run : cell.earlier) {
      if (run->outcome == Outcome::kPass && run->origin == "nightly") last_pass = run->id;
      if (run->exit_code() != kExitFault) continue;
      if (const Triage* triage = triage_that_lists(*run, last_pass, triages)) note(run->id, *triage);
    }
    std::vector<const Run*> runs = cell.earlier;
    if (!cell.run->is_probe()) runs.push_back(cell.run);
    std::erase_if(runs, [&](const Run* run) { return explained.contains(run->id); });
    cell.flaky = flakiness(runs);
  }
}

// The newest run of its baseline that is at hand, else the last pass of its series.
const Run* run_to_set_beside(const CellHistory& cell, const PageContent& content, CellEvidence& evidence) {
  const Run* newest = nullptr;
  for (const std::string& id : cell.run->gate.baseline_runs) {
    const auto found = content.stored.find(id);
    if (found != content.stored.end() && (newest == nullptr || found->second->started > newest->started))
      newest = found->second;
  }
  if (newest != nullptr) {
    evidence.earlier = "the baseline";
    return newest;
  }
  for (const Run* other : std::views::reverse(cell.earlier)) {
    if (other->outcome != Outcome::kPass || other->series.empty() || other->series != cell.run->series)
      continue;
    evidence.earlier = "the last pass";
    return other;
  }
  return nullptr;
}

CellEvidence gather_evidence(const CellHistory& cell, const PageContent& content) {
  const Run& run = *cell.run;
  CellEvidence evidence;
  try {
    std::vector<Answer> earlier_answers;
    if (const Run* earlier = run_to_set_beside(cell, content, evidence)) {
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

std::string html_from_store(const Store& store, PageContent content, std::span<const Run> stored,
                            PageLogs logs) {
  const std::vector<Run> read_now = stored.empty() ? store.runs() : std::vector<Run>();
  add_histories(content, stored.empty() ? read_now : stored);
  add_findings_and_flakiness(content, store);
  content.evidence_for = [&](const CellHistory& cell) { return gather_evidence(cell, content); };
  content.logs_of = [&](const Run& run) { return logs.of(run); };
  return html_report(content);
}

std::string html_of_search(const Store& store, const BisectResult& result, PageLogs logs) {
  const std::vector<Run> stored = store.runs();
  PageContent content{.logs_of = [&](const Run& run) { return logs.of(run); }};
  for (const Run& run : stored) content.stored.emplace(run.id, &run);
  RunLinks links;
  for (const SearchStage& stage : result.stages) {
    for (const PointEvidence& point : stage.evidence) {
      for (const RunEvidence& probe : point.runs) {
        if (!content.stored.contains(probe.run)) continue;
        const RunLinks& own = content.stored.at(probe.run)->links;
        if (!own.repo.empty()) links.repo = own.repo;
        links.sources.insert(own.sources.begin(), own.sources.end());
      }
    }
  }
  return html_search_report(result, links, content);
}

}  // namespace evalbisect
