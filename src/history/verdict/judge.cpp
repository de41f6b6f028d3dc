#include "history/verdict/judge.h"

#include <fmt/format.h>

#include <algorithm>

#include "history/verdict/accuracy_steps.h"

namespace evalbisect {
namespace {

std::vector<BaseTally> tally_bases(const MarkedResults& marks) {
  std::vector<BaseTally> bases;
  for (const Mark& mark : marks) {
    const TestRecord& result = *mark.result;
    if (bases.empty() || bases.back().position != result.position) bases.push_back({result.position});
    BaseTally& base = bases.back();
    ++(result.passed ? base.passed : base.failed);
    if (result.accuracy < 0) continue;
    base.lowest = base.scored++ == 0 ? result.accuracy : std::min(base.lowest, result.accuracy);
    base.highest = std::max(base.highest, result.accuracy);
    base.mean += (result.accuracy - base.mean) / static_cast<float>(base.scored);
  }
  return bases;
}

void add_changes(const SeriesFinding& finding, bool of_accuracy,
                 std::vector<std::pair<PlacedStep, std::string>>& changes) {
  for (const PlacedStep& step : finding.steps) {
    changes.emplace_back(step, of_accuracy ? (step.breaks ? "accuracy_drop" : "accuracy_rise")
                                           : (step.breaks ? "break" : "fix"));
  }
}

// Whether what the scores show matters more than what the verdicts do.
bool accuracy_leads(const SeriesFinding& scores, const SeriesFinding& verdicts) {
  using enum HistoryVerdict;
  if (verdicts.verdict != kHealthy && verdicts.verdict != kFlaky && verdicts.verdict != kFixed) return false;
  if (scores.verdict == kFixed) return verdicts.verdict == kHealthy && scores.steps.size() > 1;
  return scores.verdict != kFlaky;
}

EvidenceStrength strength_of(const SeriesFinding& finding, PassCounts counts) {
  using enum EvidenceStrength;
  if (finding.verdict == HistoryVerdict::kUnclear) return kWeak;
  if (finding.chance) return *finding.chance <= 0.001 ? kStrong : *finding.chance <= 0.01 ? kModerate : kWeak;
  const int results =
      finding.verdict == HistoryVerdict::kFlaky ? 2 * std::min(counts.passed, counts.failed) : counts.total();
  return results >= 9 ? kStrong : results >= 4 ? kModerate : kWeak;
}

// Fills in the last break, and the fix if one followed.
void locate_break(const SeriesFinding& finding, const TextTable& texts, const Strings& commits,
                  JudgedSeries& judged) {
  TestHistory& history = judged.history;
  if (finding.verdict == HistoryVerdict::kFlaky) return;
  for (const PlacedStep& step : finding.steps) {
    history.first_fixed = step.breaks ? std::nullopt : std::optional(commits[step.after]);
    if (!step.breaks) continue;
    history.last_good = commits[judged.good = step.before];
    history.first_bad = commits[judged.bad = step.after];
  }
  const auto failure = std::ranges::find(finding.bad, false, &Mark::good);
  if (failure == finding.bad.end()) return;
  judged.failure = failure->result;
  history.error = split(texts[judged.failure->failure], '\n')[0];
  history.failing_job = texts[judged.failure->job];
  for (const Mark& mark : finding.good) {
    if (mark.good && (history.passing_job.empty() || mark.result->position <= judged.good)) {
      history.passing_job = texts[mark.result->job];
    }
  }
}

// A verdict that says "never" does not hold against results that say otherwise and could not be placed.
void allow_for_unplaced(PassCounts unplaced, TestHistory& history) {
  history.unplaced = unplaced.total();
  if (unplaced.total() == 0) return;
  const std::string counts = fmt::format("{} ({} failed) could not be placed on the branch",
                                         count_of(unplaced.total(), "result"), unplaced.failed);
  if (history.bases.empty() || (history.verdict == HistoryVerdict::kHealthy && unplaced.failed >= 2) ||
      (history.verdict == HistoryVerdict::kAlwaysFailing && unplaced.passed >= 2)) {
    history.verdict = HistoryVerdict::kUnclear;
    history.evidence = EvidenceStrength::kWeak;
    history.reason = history.bases.empty() ? counts : history.reason + ", but " + counts;
  } else {
    history.notes.push_back(counts + ".");
  }
}

}  // namespace

JudgedSeries judge_series(const TestSeries& series, const TextTable& texts, const Strings& commits) {
  MarkedResults marks;
  PassCounts unplaced;
  for (const TestRecord& result : series.results) {
    if (result.position < 0) {
      unplaced.add(result.passed);
    } else {
      marks.push_back({&result, result.passed});
    }
  }
  SeriesFinding finding = examine_marks(marks, texts, "failed");
  std::vector<std::pair<PlacedStep, std::string>> changes;
  add_changes(finding, false, changes);
  if (auto scores = examine_accuracy(marks, texts)) {
    add_changes(*scores, true, changes);
    if (accuracy_leads(*scores, finding)) std::swap(finding, *scores);
    if (scores->verdict != HistoryVerdict::kHealthy) finding.notes.push_back("Also, " + scores->reason + ".");
  }

  JudgedSeries judged{{series.test, series.configuration, finding.verdict, finding.reason,
                       strength_of(finding, count_marks(marks)), finding.chance}};
  TestHistory& history = judged.history;
  std::ranges::stable_sort(changes, {}, [](const auto& change) { return change.first.after; });
  for (const auto& [step, kind] : changes) {
    history.changes.push_back({kind, commits[step.before], commits[step.after], commits[step.earliest],
                               commits[step.latest], step.chance});
  }
  history.runner_check = finding.runner_check;
  history.image_check = finding.image_check;
  history.notes = finding.notes;
  history.bases = tally_bases(marks);
  judged.needs_crossed_runs = finding.needs_crossed_runs;
  locate_break(finding, texts, commits, judged);
  allow_for_unplaced(unplaced, history);
  return judged;
}

}  // namespace evalbisect
