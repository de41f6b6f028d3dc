#include "report/grouping_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

namespace evalbisect {
namespace {

constexpr size_t kListedTests = 50, kDetailedTests = 10, kListedSuspects = 10, kUnfoldedBases = 20;
constexpr size_t kListedRemedies = 10;

std::string test_title(const TestHistory& test) {
  const bool plain = test.configuration.empty() || test.configuration == test.test;
  if (test.configuration.starts_with(test.test + " ")) return test.configuration;
  return plain ? test.test : fmt::format("{} [{}]", test.test, test.configuration);
}

std::string describe_evidence(const TestHistory& test) {
  if (!test.chance || test.verdict == HistoryVerdict::kUnclear) return name_of(test.evidence);
  const double odds = std::round(1 / std::max(*test.chance, 1e-12));
  return fmt::format("{}; flakiness alone would give this {}", name_of(test.evidence),
                     odds > 1e6 ? "less than once in a million" : fmt::format("1 time in {:.0f}", odds));
}

Strings bases_row(std::span<const BaseTally> bases, const Strings& commits, std::string remark) {
  BaseTally sum{.lowest = 1};
  for (const BaseTally& base : bases) {
    sum.passed += base.passed;
    sum.failed += base.failed;
    if (base.scored == 0) continue;
    sum.scored += base.scored;
    sum.lowest = std::min(sum.lowest, base.lowest);
    sum.highest = std::max(sum.highest, base.highest);
  }
  std::string name = short_commit(commits[bases.front().position]);
  if (bases.size() > 1)
    name += fmt::format(" to {} ({} bases)", short_commit(commits[bases.back().position]), bases.size());
  std::string accuracy = sum.scored == 0 ? "" : fmt::format("{:.3f}", sum.lowest);
  if (sum.highest - sum.lowest >= 0.0005) accuracy += fmt::format(" to {:.3f}", sum.highest);
  return {name,
          std::to_string(sum.passed + sum.failed),
          std::to_string(sum.passed),
          std::to_string(sum.failed),
          accuracy,
          std::move(remark)};
}

// A row for each base; in a long history, only for the newest and those next to a change.
void add_bases_table(Document& document, const TestHistory& test, const Strings& commits) {
  std::map<std::string, std::string> remarks;
  for (const HistoryChange& change : test.changes) {
    remarks.try_emplace(change.before);
    remarks[change.after] = replace_all(change.kind, "_", " ");
  }
  if (test.last_good) remarks[*test.last_good] = "last good";
  if (test.first_bad) remarks[*test.first_bad] = "first bad";
  const std::span<const BaseTally> bases = test.bases;
  std::vector<Strings> rows;
  size_t folded_from = 0;
  for (size_t i = 0; i < bases.size(); ++i) {
    const auto remark = remarks.find(commits[bases[i].position]);
    if (bases.size() > kUnfoldedBases && remark == remarks.end() && i + 3 < bases.size()) continue;
    if (i > folded_from) rows.push_back(bases_row(bases.subspan(folded_from, i - folded_from), commits, ""));
    rows.push_back(bases_row(bases.subspan(i, 1), commits, remark == remarks.end() ? "" : remark->second));
    folded_from = i + 1;
  }
  if (!rows.empty())
    document.table({"base, oldest first", "jobs", "passed", "failed", "accuracy", ""}, std::move(rows));
}

void add_suspects_table(Document& document, const TestHistory& test, bool in_full) {
  if (test.suspects.empty()) return;
  std::vector<Strings> rows;
  for (const Suspect& suspect : test.suspects) {
    if (rows.size() == kListedSuspects && !in_full) break;
    rows.push_back({short_commit(suspect.commit),
                    suspect.pull_request ? fmt::format("#{}", *suspect.pull_request) : "", suspect.subject,
                    join(suspect.reasons, "; ")});
  }
  document.paragraph(fmt::format("{} after {} up to {}, likeliest first; none is ruled out{}:",
                                 count_of(test.suspects.size(), "suspect"), short_commit(*test.last_good),
                                 short_commit(*test.first_bad),
                                 rows.size() < test.suspects.size() ? " (--test lists them all)" : ""));
  document.table({"commit", "PR", "subject", "why"}, std::move(rows));
}

void add_test_evidence(Document& document, const TestHistory& test, const Strings& commits, bool in_full) {
  document.heading(fmt::format("{}: {}", test_title(test), name_of(test.verdict)));
  add_bases_table(document, test, commits);
  document.fact("Finding", test.reason)
      .fact("Evidence", describe_evidence(test))
      .fact("Runners", test.runner_check)
      .fact("Images", test.image_check)
      .fact("Error", test.error)
      .fact("Good job", test.passing_job)
      .fact("Bad job", test.failing_job);
  for (const std::string& note : test.notes) document.fact("Note", note);
  add_suspects_table(document, test, in_full);
  if (!test.next.empty()) document.paragraph("Next:").code(test.next);
}

void add_tests_overview(Document& document, const Grouping& grouping) {
  std::vector<Strings> rows;
  std::map<HistoryVerdict, int> unlisted;
  for (const TestHistory& test : grouping.tests) {
    if (rows.size() < kListedTests) {
      rows.push_back({test_title(test), name_of(test.verdict), name_of(test.evidence), test.reason});
    } else {
      ++unlisted[test.verdict];
    }
  }
  document.heading(fmt::format("{} along {}", count_of(grouping.tests.size(), "test"), grouping.branch));
  document.table({"test", "verdict", "evidence", "finding"}, std::move(rows));
  Strings counts;
  for (const auto& [verdict, count] : unlisted)
    counts.push_back(fmt::format("{} {}", count, name_of(verdict)));
  if (!counts.empty())
    document.paragraph(fmt::format("Not listed: {}. --json has them all.", join(counts, ", ")));
}

void add_unplaced(Document& document, const std::vector<UnplacedBase>& unplaced) {
  std::map<std::string, std::pair<Strings, size_t>> by_cause;
  Strings remedies;
  for (const UnplacedBase& base : unplaced) {
    if (!base.remedy.empty() && remedies.size() <= kListedRemedies &&
        std::ranges::count(remedies, base.remedy) == 0)
      remedies.push_back(base.remedy);
    by_cause[base.why].first.push_back(short_commit(base.base));
    by_cause[base.why].second += base.results;
  }
  if (!by_cause.empty()) document.heading("Left out");
  for (auto& [why, left] : by_cause) {
    const size_t count = left.first.size();
    left.first.resize(std::min<size_t>(count, 5));
    document.item(fmt::format("{} on {} ({}{}), {}", count_of(left.second, "result"),
                              count_of(count, "commit"), join(left.first, ", "), count > 5 ? ", ..." : "",
                              why));
  }
  if (remedies.empty()) return;
  document.paragraph(remedies.size() > kListedRemedies
                         ? "To fetch the first of them (--json has every command):"
                         : "To fetch them:");
  remedies.resize(std::min(remedies.size(), kListedRemedies));
  document.code(join(remedies, "\n"));
}

}  // namespace

Document results_by_base(const TestHistory& test, const Strings& commits) {
  Document document;
  add_bases_table(document, test, commits);
  return document;
}

std::string why_with_remedy(const UnplacedBase& base) {
  return base.remedy.empty() ? base.why : fmt::format("{}: run `{}`", base.why, base.remedy);
}

Document grouping_document(const Grouping& grouping, bool in_full) {
  Document document;
  if (grouping.tests.empty()) {
    return document.paragraph("The store has no results with a base commit. The import command adds some.");
  }
  add_unplaced(document, grouping.unplaced);
  if (grouping.tests.size() > 1) add_tests_overview(document, grouping);
  std::vector<const TestHistory*> detailed;
  for (const TestHistory& test : grouping.tests) {
    const bool has_story = !test.changes.empty() || test.chance || !test.notes.empty();
    if (in_full || grouping.tests.size() == 1 || (has_story && detailed.size() < kDetailedTests))
      detailed.push_back(&test);
  }
  // The most urgent test comes last, so that the output ends with its command.
  std::ranges::reverse(detailed);
  for (const TestHistory* test : detailed) add_test_evidence(document, *test, grouping.commits, in_full);
  return document;
}

}  // namespace evalbisect
