#include "workflow/quarantine.h"

#include <gtest/gtest.h>

namespace evalbisect {
namespace {

class QuarantinedCell : public testing::Test {
 protected:
  QuarantineState night(int right_of_1000, const std::string& day = "2027-01-10") {
    evalbisect::Run run{.id = std::to_string(++count),
                        .outcome = right_of_1000 > 900 ? Outcome::kPass : Outcome::kAccuracyRegression,
                        .tally = Tally{.planned = 1000, .answered = 1000, .correct = right_of_1000},
                        .started = day + "T23:59:00Z"};
    run.quarantine = apply_quarantine(entries, run, nights);
    nights.push_back(run);
    return run.quarantine.value_or(QuarantineRecord{}).state;
  }

  void quarantine(const std::string& reason = "known") {
    entries = {Quarantine{.outcome = Outcome::kAccuracyRegression, .reason = reason, .until = "2027-01-31"}};
  }

  std::vector<Quarantine> entries;
  std::vector<evalbisect::Run> nights;
  int count = 0;
};

TEST_F(QuarantinedCell, HoldsThroughItsLastDayAndThroughAPass) {
  quarantine();
  EXPECT_EQ(night(800), QuarantineState::kHeld);
  EXPECT_EQ(night(950), QuarantineState::kPassed);
  EXPECT_EQ(night(790, "2027-01-31"), QuarantineState::kHeld);
  EXPECT_EQ(night(800, "2027-02-01"), QuarantineState::kExpired);
  EXPECT_EQ(night(600, "2027-02-02"), QuarantineState::kChanged);
}

TEST_F(QuarantinedCell, CoversNoNewFaultOnceItsOwnIsMended) {
  for (const int right : {800, 950, 950, 800}) night(right);
  quarantine();
  for (const int right : {800, 950, 950, 950}) night(right);
  entries[0].until = "2027-02-01";  // While it is green, this accepts nothing.
  EXPECT_EQ(night(800), QuarantineState::kLapsed);
  nights.erase(nights.begin(), nights.end() - 1);
  entries[0].cell = "in other words";
  EXPECT_EQ(night(800), QuarantineState::kLapsed);
  entries[0].until = "2027-02-07";
  EXPECT_EQ(night(800), QuarantineState::kHeld);
}

TEST_F(QuarantinedCell, CoversNoFirstFailureOfACellThatItsFilterTookIn) {
  night(950);
  quarantine();
  EXPECT_EQ(night(800), QuarantineState::kLapsed);
}

TEST_F(QuarantinedCell, WaitsLongerForAFaultThatKeepsComingBack) {
  for (const int right : {800, 950, 800, 950, 800}) night(right);
  quarantine();
  for (int pass = 0; pass < 13; ++pass) night(950);
  EXPECT_EQ(night(800), QuarantineState::kHeld);
  for (int pass = 0; pass < 14; ++pass) night(950);
  EXPECT_EQ(night(800), QuarantineState::kLapsed);
}

TEST_F(QuarantinedCell, IsComparedWithTheFailureThatWasQuarantinedAndNotWithLastNights) {
  night(800);
  quarantine();
  EXPECT_EQ(night(760), QuarantineState::kHeld);
  EXPECT_EQ(night(720), QuarantineState::kChanged);
  EXPECT_EQ(night(720), QuarantineState::kChanged);
  quarantine("in other words");
  EXPECT_EQ(night(720), QuarantineState::kChanged);
  entries[0].until = "2027-02-07";
  EXPECT_EQ(night(720), QuarantineState::kHeld);
}

TEST_F(QuarantinedCell, StaysAsItWasWhenTheKnownFailureIsPruned) {
  night(800);
  quarantine();
  EXPECT_EQ(night(100), QuarantineState::kChanged);
  EXPECT_EQ(night(800), QuarantineState::kHeld);
  nights.erase(nights.begin());
  EXPECT_EQ(night(100), QuarantineState::kChanged);
  EXPECT_EQ(night(800), QuarantineState::kHeld);
  std::erase_if(nights, [](const evalbisect::Run& run) { return run.quarantined(); });
  EXPECT_EQ(night(100), QuarantineState::kChanged);
}

TEST_F(QuarantinedCell, TakesTheEntryThatFitsAndCoversNoMissingVerdict) {
  entries = {Quarantine{.outcome = Outcome::kHung, .until = "2027-01-31"},
             Quarantine{.outcome = Outcome::kCrashed, .message = "NCCL", .until = "2027-01-31"}};
  const auto record = [&](Outcome outcome, const std::string& reason) {
    return apply_quarantine(entries, {.outcome = outcome, .reason = reason, .started = "2027-01-10"}, {});
  };
  EXPECT_EQ(record(Outcome::kCrashed, "an NCCL timeout")->state, QuarantineState::kHeld);
  EXPECT_EQ(record(Outcome::kCrashed, "out of memory")->state, QuarantineState::kChanged);
  EXPECT_FALSE(record(Outcome::kInfrastructure, "an NCCL timeout"));
}

TEST_F(QuarantinedCell, CoversNoFurtherTestCase) {
  entries = {Quarantine{.outcome = Outcome::kCheckFailed, .until = "2027-01-31"}};
  const auto failing = [](const Strings& cases) {
    evalbisect::Run run{.id = "known", .outcome = Outcome::kCheckFailed, .started = "2027-01-10"};
    run.command.emplace().failed = cases;
    return run;
  };
  nights = {failing({"a", "b"})};
  EXPECT_EQ(apply_quarantine(entries, failing({"a", "b"}), nights)->state, QuarantineState::kHeld);
  EXPECT_EQ(apply_quarantine(entries, failing({"a", "b", "c"}), nights)->state, QuarantineState::kChanged);
}

}  // namespace
}  // namespace evalbisect
