#include "history/flaky.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "history/verdict/finding.h"

namespace evalbisect {

std::string flakiness(std::span<const Run* const> runs) {
  constexpr size_t kRecentRuns = 30;
  std::vector<const Run*> recent;
  for (const Run* run : std::views::reverse(runs)) {
    if (recent.size() < kRecentRuns && run->exit_code() != kExitNoVerdict) recent.push_back(run);
  }
  std::ranges::reverse(recent);

  TextTable texts;
  std::vector<TestRecord> records;
  int breaks = 0;
  for (const Run* run : recent) {
    const bool passed = run->exit_code() == kExitPass;
    const TextId base = texts.intern(run->base.value_or(run->id));
    breaks += !passed && (records.empty() || records.back().passed) ? 1 : 0;
    const int position =
        records.empty() ? 0 : records.back().position + (records.back().base == base ? 0 : 1);
    records.push_back({.position = position,
                       .passed = passed,
                       .base = base,
                       .runner = texts.intern(run->surroundings.host),
                       .image = texts.intern(pinned_image(run->surroundings))});
  }
  if (breaks < 2) return "";  // One stretch of failures may be a real break that was mended.
  MarkedResults marks;
  for (const TestRecord& record : records) marks.push_back({&record, record.passed});
  const SeriesFinding finding = examine_marks(marks, texts, "failed");
  if (finding.verdict == HistoryVerdict::kRunnerBound) return finding.reason;
  if (finding.verdict != HistoryVerdict::kFlaky) return "";
  return fmt::format("failed {} of its last {} runs, with passes in between", count_marks(marks).failed,
                     marks.size());
}

}  // namespace evalbisect
