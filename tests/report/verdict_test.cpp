#include "report/verdict.h"

#include <gmock/gmock.h>

#include "report/bisection.h"
#include "report/formats/junit.h"
#include "report/triage.h"
#include "support/property.h"

namespace evalbisect {
namespace {

int any_below(int count) { return *rc::gen::resize(100, rc::gen::inRange(0, count)); }
bool by_chance() { return any_below(2) == 0; }

template <class Enum>
Enum any_value() {
  return static_cast<Enum>(any_below(static_cast<int>(names(Enum{}).size())));
}

std::string nth_commit(int n) { return std::string(40, static_cast<char>('0' + n)); }

// The parts are drawn apart from each other, as the steps of a triage may well disagree.
BisectResult any_search() {
  BisectResult result{
      .verdict = any_value<SearchVerdict>(), .reason = "the search's reason", .confidence = 0.995};
  const int first = 1 + any_below(5);
  if (result.verdict == SearchVerdict::kCulprit) result.culprit = nth_commit(first);
  if (result.verdict <= SearchVerdict::kRange || result.verdict == SearchVerdict::kInconclusive) {
    result.candidates = {nth_commit(first)};
    if (!result.culprit) result.candidates.push_back(nth_commit(first + 1));
  }
  if (result.verdict <= SearchVerdict::kRange) {
    result.proof = Proof{by_chance(), by_chance(), by_chance(), any_value<RevertTest>(), by_chance()};
    result.causes = {Cause{.candidates = result.candidates}};
    if (by_chance()) result.causes.push_back(Cause{.candidates = {nth_commit(8)}});
    result.reproduce = "evalbisect run good\nevalbisect run bad --baseline latest";
    if (by_chance()) result.revert = "git revert it";
  } else {
    result.next = "evalbisect compare a b";
  }
  if (by_chance())
    result.dependency = Dependency{.name = "aiter", .culprit = nth_commit(7), .candidates = {nth_commit(7)}};
  if (by_chance()) result.sick_machine = "node-3";
  if (by_chance()) result.curve = {{nth_commit(0), 0, 0.9}, {nth_commit(9), 9, 0.8}};
  result.symptom = {.kind = "accuracy", .drop = 0.2, .smallest_drop = 0.02, .intermittent = by_chance()};
  result.subject = "a subject\nof two lines";
  if (by_chance()) result.merge = nth_commit(9) + " Merge a branch";
  result.cell = "tiny";
  result.notes = Strings(any_below(30), "a note");
  SearchStage stage{.over = "commits", .good = nth_commit(0), .bad = nth_commit(9), .size = 9};
  for (int n = 0; n <= 9; ++n) stage.evidence.push_back({.point = nth_commit(n)});
  result.stages = {stage};
  return result;
}

Triage any_triage() {
  Triage triage;
  triage.failure.id = "run-1";
  triage.failure.cell = "tiny";
  triage.failure.outcome = Outcome::kCrashed;
  triage.failure.reason = "a reason\nof\nmany\nlines";
  triage.failure.started = "2027-01-02T03:04:05Z";
  triage.runs = {triage.failure.id};
  triage.cells.assign(1 + any_below(40), TriagedCell{.cell = "tiny"});
  triage.finished = by_chance();
  triage.known = triage.finished && by_chance();
  if (by_chance()) triage.cause = any_value<FailureCause>();
  if (by_chance())
    triage.last_pass = LastPass{"run-0", "2027-01-01", nth_commit(0), "evalbisect compare run-0 run-1"};
  if (any_below(4) > 0) triage.bisect = any_search();
  triage.confirmed = (triage.bisect || triage.cause != FailureCause::kFlaky) && by_chance();
  if (triage.bisect) triage.bisect->reproduce = "evalbisect repro run-1";
  if (triage.bisect && by_chance()) triage.other_searches = {any_search()};
  for (BisectResult& other : triage.other_searches) other.reproduce = "evalbisect repro run-1";
  if (by_chance()) {
    Narrowing narrow{
        .verdict = any_value<SearchVerdict>(), .changes = {"dcp: 2"}, .probes = {NarrowingProbe{}}};
    narrow.reason = narrow.verdict == SearchVerdict::kCulprit ? "The fault shows only with DCP 2"
                                                              : "The failing recipe passes";
    if (narrow.verdict != SearchVerdict::kRange && narrow.verdict != SearchVerdict::kGradual)
      triage.narrow = narrow;
  }
  if (by_chance()) {
    TestHistory test{
        .test = "tiny", .verdict = any_value<HistoryVerdict>(), .reason = "the history's finding"};
    std::tie(test.last_good, test.first_bad) = std::pair(nth_commit(0), nth_commit(9));
    test.suspects = {Suspect{.commit = nth_commit(6)}};
    test.bases = {{.position = 0, .passed = 1}, {.position = 1, .failed = 1}};
    triage.history = Grouping{.commits = {nth_commit(0), nth_commit(9)}, .tests = {test}};
  }
  triage.repro = "evalbisect repro run-1";
  triage.report = "triage/run-1/report.md";
  return triage;
}

size_t times_in(const std::string& text, const std::string& words) {
  return (text.size() - replace_all(text, words, "").size()) / words.size();
}

// Each of these words is a conclusion, and may stand only in the report of a verdict that draws it.
void expect_one_voice(const Verdict& verdict, const std::string& text) {
  const Finding finding = verdict.finding;
  RC_ASSERT(times_in(text, "Culprit") == (verdict.blames() ? 1U : 0U));
  RC_ASSERT(times_in(text, "No culprit") == (verdict.blames() ? 0U : 1U));
  const std::vector<std::pair<std::string, bool>> allowed{
      {"proof", verdict.blames()},
      {"revert", verdict.blames()},
      {"confidence", verdict.blames()},
      {"Each cause", verdict.blames()},
      {"aiter", verdict.blames()},
      {"merged by", verdict.blames()},
      {"slide", finding == Finding::kGradual},
      {"outside the code", finding == Finding::kEnvironment},
      {"is at fault", finding == Finding::kMachine},
      {"come back", finding == Finding::kFlaky},
      {"comes and goes", finding == Finding::kFlaky},
      {"ruled out", finding == Finding::kFlaky || finding == Finding::kNotReproduced},
      {"goes on from", finding == Finding::kUndecided},
      {"goes on with", finding == Finding::kUndecided},
      {"so far", finding == Finding::kUndecided},
      {"The failing recipe passes", finding == Finding::kUndecided},
      {"unclear", false},
      {"weak", false},
      {"suspect", false},
      {"the history's finding", false}};
  for (const auto& [words, may_stand] : allowed) {
    if (!may_stand && contains(text, words)) RC_FAIL("'" + words + "' stands in:\n" + text);
  }
  for (const std::string& line : split(text, '\n')) {
    if (!line.starts_with("  *  ")) continue;
    RC_ASSERT(verdict.blames() || finding == Finding::kUndecided);
    RC_ASSERT(std::ranges::count(verdict.suspects, line.substr(5, 10), short_commit) > 0);
  }
}

void expect_in_twenty_lines(const Verdict& verdict, const Document& report) {
  RC_ASSERT(!verdict.advice.empty());
  for (const std::string& whole : {report.text(), report.markdown()}) {
    Strings lines = split(whole, '\n');
    lines.resize(20);
    const std::string top = join(lines, "\n");
    RC_ASSERT(contains(top, verdict.blames() ? "Culprit" : "No culprit"));
    RC_ASSERT(contains(top, verdict.advice));
    for (const std::string& command : split(join(verdict.commands, "\n"), '\n'))
      RC_ASSERT(contains(top, command));
  }
}

TEST(Verdict, NamesTheMergeThatBroughtTheCulprit) {
  Triage triage;
  triage.bisect = BisectResult{.verdict = SearchVerdict::kCulprit,
                               .culprit = nth_commit(1),
                               .merge = nth_commit(2) + " Merge pull request #7 from a/b"};
  EXPECT_TRUE(contains(verdict_document(triage_verdict(triage)).text(), "2222222222 Merge pull request #7"));
}

TEST(Verdict, NoPartOfASearchsReportDisagreesWithIt) {
  EXPECT_PROPERTY([] {
    for (int round = 0; round < 5; ++round) {
      const BisectResult result = any_search();
      const Verdict verdict = search_verdict(result);
      RC_ASSERT(verdict.blames() == (result.exit_code() == kExitPass));
      expect_one_voice(verdict, bisection_report(result).text());
      expect_in_twenty_lines(verdict, bisection_report(result));
    }
  });
}

TEST(Verdict, NoPartOrFormatOfAMorningReportDisagreesWithIt) {
  EXPECT_PROPERTY([] {
    for (int round = 0; round < 5; ++round) {
      const std::vector triages{any_triage()};
      const std::vector runs{triages[0].failure};
      const Verdict verdict = triage_verdict(triages[0]);
      const Document report = morning_report(runs, triages, true);
      expect_one_voice(verdict, report.text());
      expect_in_twenty_lines(verdict, report);
      RC_ASSERT(!triages[0].confirmed || !contains(report.text(), "did not come back"));
      const Json failure = triage_json(triages)["failures"][0];
      RC_ASSERT(failure["headline"].get<std::string>() == verdict.headline);
      if (failure["culprit"].is_string())
        RC_ASSERT(verdict.blames() && contains(verdict.headline, short_commit(failure["culprit"])));
      RC_ASSERT(contains(junit_xml(runs, triages), "No culprit") != verdict.blames());
    }
  });
}

}  // namespace
}  // namespace evalbisect
