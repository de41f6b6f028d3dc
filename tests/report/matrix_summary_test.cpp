#include "report/matrix_summary.h"

#include <gmock/gmock.h>

#include "report/matrix_table.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using CellAxes = std::vector<std::pair<std::string, std::string>>;

Run scored_cell(CellAxes axes, double accuracy) {
  Run run{.id = "id", .outcome = Outcome::kPass, .name = "spec", .axes = std::move(axes), .cell = "spec"};
  run.tally = {.planned = 1319, .answered = 1319, .accuracy = accuracy, .peak_in_flight = 8};
  for (const auto& [key, value] : run.axes) run.cell += " " + value;
  return run;
}

std::vector<Run> two_by_two() {
  return {scored_cell({{"topology.tp", "4"}, {"eval.concurrency", "64"}}, 0.889),
          scored_cell({{"topology.tp", "4"}, {"eval.concurrency", "8"}}, 0.908),
          scored_cell({{"topology.tp", "2"}, {"eval.concurrency", "64"}}, 0.908),
          scored_cell({{"topology.tp", "2"}, {"eval.concurrency", "8"}}, 0.904)};
}

TEST(MatrixTable, HasARowForEachLaunchAndAColumnForEachEvaluation) {
  auto runs = two_by_two();
  runs[0].accept_length = runs[1].accept_length = runs[2].accept_length = 3.39;
  runs[3].accept_length = 3.37;
  runs.push_back({.id = "refused",
                  .outcome = Outcome::kStartupFailed,
                  .expected = Outcome::kStartupFailed,
                  .as_expected = true,
                  .name = "spec",
                  .axes = {{"source.commit", "main"}}});
  const MatrixTable table = matrix_tables(runs).at(0);
  EXPECT_THAT(table.header,
              ElementsAre("tp", "commit", "verdict", "concurrency 64", "concurrency 8", "accept length"));
  EXPECT_THAT(table.rows,
              ElementsAre(ElementsAre("4", "", "PASS", "0.889", "0.908", "3.39"),
                          ElementsAre("2", "", "PASS", "0.908", "0.904", "3.39 / 3.37"),
                          ElementsAre("", "main", "PASS (startup_failed, as expected)", "", "", "")));
  EXPECT_EQ(verdict_headline(runs), "PASS: 5 passed");
}

TEST(MatrixTable, MarksTheScoreThatFailedItsRow) {
  auto runs = two_by_two();
  runs[0].outcome = Outcome::kInconclusive;
  runs[1].outcome = Outcome::kAccuracyRegression;
  runs[1].tally = {.planned = 1319, .answered = 12, .accuracy = 0};
  EXPECT_THAT(
      matrix_tables(runs).at(0).rows.at(0),
      ElementsAre("4", "FAIL (accuracy_regression)", "0.889 NO VERDICT", "0.000 (12 of 1319 asked) FAIL"));
}

TEST(MatrixTable, IsNotPivotedWhenAScoreWouldLoseItsPlace) {
  for (const auto& extra : {scored_cell({{"variant", "long"}}, 0.5), two_by_two()[0]}) {
    auto runs = two_by_two();
    runs.push_back(extra);
    const MatrixTable table = matrix_tables(runs).at(0);
    EXPECT_EQ(table.rows.size(), 5);
    EXPECT_EQ(table.header.back(), "accuracy");
  }
}

TEST(MatrixTable, GroupsCellsThatFinishedOutOfOrder) {
  const std::vector runs{
      scored_cell({{"kernel", "old"}}, 0.5), scored_cell({{"tp", "4"}, {"kernel", "old"}}, 0.1),
      scored_cell({{"tp", "2"}, {"kernel", "old"}}, 0.3), scored_cell({{"tp", "4"}, {"kernel", "new"}}, 0.2)};
  EXPECT_THAT(matrix_tables(runs).at(0).rows,
              ElementsAre(ElementsAre("4", "old", "PASS", "0.100"), ElementsAre("4", "new", "PASS", "0.200"),
                          ElementsAre("2", "old", "PASS", "0.300"), ElementsAre("", "old", "PASS", "0.500")));
}

TEST(MatrixTable, NamesTheBaseOnceUnlessItVaries) {
  auto runs = two_by_two();
  for (auto& run : runs) run.base = std::string(40, 'a');
  EXPECT_EQ(matrix_tables(runs).at(0).caption, "spec at aaaaaaaaaa");
  runs[2].base = runs[3].base = std::string(40, 'b');
  EXPECT_THAT(matrix_tables(runs).at(0).rows.at(1), ElementsAre("2", "bbbbbbbbbb", "PASS", "0.908", "0.904"));
}

TEST(MatrixSummary, TellsFaultsFromMissingVerdictsAndUnreachedCells) {
  auto runs = two_by_two();
  runs[0].outcome = Outcome::kCrashed;
  runs[0].role = "decode";
  runs[0].reason = "illegal memory access";
  runs[1].gate.earlier_launches = {"first"};
  for (const size_t i : {2, 3})
    runs[i] = {
        .outcome = Outcome::kInconclusive, .reason = "out of time", .name = "spec", .axes = runs[i].axes};
  const std::string text = summarise_runs(runs).text();
  EXPECT_THAT(text, testing::StartsWith("FAIL: 1 failed, 2 with no verdict, 1 passed\n"));
  EXPECT_THAT(text, HasSubstr("spec 4 64: crashed in decode: illegal memory access (run id)"));
  EXPECT_THAT(text, HasSubstr("NOT RUN"));
  EXPECT_THAT(text, HasSubstr("2 cells were not run: out of time"));
  EXPECT_THAT(text,
              HasSubstr("The passing cells covered 1319 questions, peak 8 in flight, no warm second pass."));
  EXPECT_THAT(summarise_runs(std::span(runs).subspan(1, 1)).text(), HasSubstr("PASS over 2 launches"));
  EXPECT_EQ(worst_exit_code(std::span(runs).subspan(1)), kExitNoVerdict);
}

TEST(MatrixSummary, CountsAnUnexpectedPassAsAFailureThatCoversNothing) {
  std::vector runs{scored_cell({}, 0.9)};
  runs[0].expected = Outcome::kStartupFailed;
  EXPECT_EQ(verdict_headline(runs), "FAIL: 1 failed");
  EXPECT_THAT(summarise_runs(runs).text(), Not(HasSubstr("covered")));
}

TEST(MatrixSummary, SaysWhereADriftStartsEvenInAPass) {
  std::vector runs{scored_cell({}, 0.9)};
  runs[0].fingerprint = Drift{.distance = 0.001, .limit = 0.01};
  runs[0].layout_drift = {{0.5, 0.02, true, "after the first token", "aggregated"}};
  const std::string text = summarise_runs(runs).text();
  EXPECT_THAT(text, HasSubstr("DRIFT 0.5 > 0.02"));
  EXPECT_THAT(text, HasSubstr("differs from aggregated by 0.5 (limit 0.02): after the first token"));
}

TEST(MatrixSummary, ReportsALayoutsDriftOnceWhenTheFingerprintRepeatsIt) {
  std::vector runs{scored_cell({}, 0.9)};
  runs[0].fingerprint = Drift{0.5, 0.02, true, "after the first token", "aggregated"};
  runs[0].layout_drift = {*runs[0].fingerprint};
  const std::string text = summarise_runs(runs).text();
  EXPECT_THAT(text, HasSubstr("differs from aggregated"));
  EXPECT_EQ(text.find("differs from"), text.rfind("differs from"));
}

TEST(MatrixSummary, DoesNotWarnOfTheDriftThatFailedTheCell) {
  std::vector runs{scored_cell({}, 0.9)};
  runs[0].fingerprint = Drift{0.5, 0.02, true, "after the first token", "the baseline"};
  runs[0].outcome = Outcome::kAccuracyRegression;
  runs[0].reason = "the fingerprint lies 0.5 from that of the baseline: after the first token";
  EXPECT_THAT(summarise_runs(runs).text(), testing::AllOf(HasSubstr("Failed:"), Not(HasSubstr("Warnings:"))));
}

}  // namespace
}  // namespace evalbisect
