#include <gmock/gmock.h>

#include "support/errors.h"
#include "support/simulated_launcher.h"
#include "workflow/baselines.h"
#include "workflow/bisect/bisect.h"
#include "workflow/narrow/narrow.h"
#include "workflow/nightly.h"
#include "workflow/repro.h"
#include "workflow/triage/triage.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;
using Fate = simulated::FakeLauncher::Fate;
using Stored = Run;  // Inside a test, Run is GoogleTest's.

class Workflows : public testing::Test {
 protected:
  Experiment at(size_t commit) const {
    Experiment cell{
        .name = "cell", .services = {{"server"}}, .uses = {"SOURCE"}, .pins = {repo, commits[commit]}};
    cell.gate.metric = "strict-match";
    return cell;
  }
  size_t number_of(const Experiment& cell) const {
    return std::ranges::find(commits, cell.pins.commit) - commits.begin();
  }
  void break_from(size_t commit) {
    fake.world = [this, commit](const Experiment& cell) {
      return Fate{number_of(cell) < commit || cell.pins.reverted == Strings{commits[commit]} ? 0.9 : 0.2};
    };
  }
  Stored night(const Experiment& cell) { return run_nightly({{cell}}, fake, fake.store).runs[0]; }
  Stored once(const Experiment& cell, bool use_store = true) {
    return run_once(cell, {}, use_store, fake, fake.store);
  }
  BisectResult bisect(const Experiment& cell, size_t launches = 150) {
    return run_bisect({.cell = cell, .good = commits[0], .bad = commits.back(), .max_launches = launches},
                      fake, fake.store);
  }

  simulated::FakeLauncher fake;
  simulated::FakeEditor editor;
  fs::path repo = fake.dir.path() / "repo";
  Strings commits = simulated::make_commits(repo, 17);
};

TEST_F(Workflows, RunIsJudgedAgainstTheStoreUnlessItOptsOut) {
  break_from(1);
  const Stored first = night(at(0));
  EXPECT_THAT(once(at(1)).gate.baseline_runs, ElementsAre(first.id));
  EXPECT_EQ(once(at(1)).outcome, Outcome::kAccuracyRegression);
  EXPECT_FALSE(once(at(1), false).gated);
}

TEST_F(Workflows, ABaselineHoldsOnlyUnpatchedAncestors) {
  const Stored first = night(at(0));
  fake.world = [](const Experiment&) { return Fate{1}; };
  Experiment patched = at(0);
  patched.pins.patch = "a diff";
  const Stored of_patch = night(patched);
  night(at(5));
  fake.world = [](const Experiment&) { return Fate(); };
  EXPECT_THAT(night(at(2)).gate.baseline_runs, ElementsAre(first.id));
  EXPECT_THAT(
      input_error([&] { decide_baseline(fake.store, BaselineDecision::Kind::kAccept, {&of_patch, 1}); }),
      testing::HasSubstr("uncommitted"));
}

TEST_F(Workflows, PassesThatARebaseTookAwayCanOnlyWithholdAPass) {
  night(at(5));
  fake.world = [](const Experiment&) { return Fate{0.4}; };
  Experiment rebased = at(0);
  const auto git = [&](const std::string& words) {
    return run_command({split("git -C " + repo.string() + " " + words, ' ')}).output;
  };
  rebased.pins.commit =
      trim(git("-c user.name=t -c user.email=t@example.invalid commit-tree -m other -p main~14 main^{tree}"));
  EXPECT_EQ(night(rebased).outcome, Outcome::kInconclusive);
  const Stored older = night(at(1));
  EXPECT_EQ(std::pair(older.outcome, older.gated), std::pair(Outcome::kPass, false));
}

TEST_F(Workflows, NightlySharesLaunchesAndRetriesTheMachineOnce) {
  Experiment fewer = at(0);
  fewer.questions.concurrency = 1;
  EXPECT_EQ(run_nightly({{at(0), fewer}}, fake, fake.store).launches, 1);
  fake.world = [](const Experiment&) { return Fate{.fault = Outcome::kInfrastructure}; };
  EXPECT_EQ(night(at(1)).outcome, Outcome::kInfrastructure);
  EXPECT_EQ(fake.launched.size(), 3);
}

TEST_F(Workflows, AResumedNightlyReusesOnlyTheSameInstallation) {
  Experiment second = at(0);
  second.name = "second";
  fake.world = [](const Experiment& cell) {
    return cell.name == "second" ? throw std::runtime_error("killed") : Fate();
  };
  const auto launches_of_first = [&] {
    EXPECT_THROW(run_nightly({{at(0), second}}, fake, fake.store), std::runtime_error);
    return std::ranges::count(fake.launched, "cell", &Experiment::name);
  };
  EXPECT_EQ(launches_of_first(), 1);
  EXPECT_EQ(launches_of_first(), 1);
  fake.installation = "2";
  EXPECT_EQ(launches_of_first(), 2);
}

TEST_F(Workflows, BisectGoesOnWhereItsBudgetEnded) {
  break_from(11);
  EXPECT_EQ(bisect(at(0), 3).verdict, SearchVerdict::kInconclusive);
  const BisectResult found = bisect(at(0));
  EXPECT_EQ(found.culprit, commits[11]);
  EXPECT_EQ(found.resumed_launches, 3);
  EXPECT_EQ(found.launches, fake.launched.size());
}

TEST_F(Workflows, BisectUsesEveryMachineAndNamesASickOne) {
  fake.hosts = {"a", "b", "c", "d"};
  fake.world = [](const Experiment& cell) { return Fate{cell.pins.machine == "a" ? 0.0 : 0.9}; };
  const BisectResult result = bisect(at(0));
  EXPECT_EQ(result.sick_machine, "a");
  EXPECT_EQ(result.culprit, std::nullopt);
  EXPECT_GT(std::ranges::count(fake.launched, "d", [](const Experiment& cell) { return cell.pins.machine; }),
            0);
}

TEST_F(Workflows, BisectStepsBackFromAGoodEndThatPassedByLuck) {
  fake.world = [this](const Experiment& cell) {
    const bool has_it = number_of(cell) >= 4 && cell.pins.reverted != Strings{commits[4]};
    return has_it && fake.launched.size() % 3 != 1 ? Fate{.fault = Outcome::kStartupFailed} : Fate();
  };
  ASSERT_EQ(night(at(10)).outcome, Outcome::kPass);
  EXPECT_EQ(run_bisect({.cell = at(0), .good = commits[10], .bad = commits[16]}, fake, fake.store).culprit,
            commits[4]);
}

TEST_F(Workflows, TriageSearchesAFaultThatRecursThoughItDoesNotComeBackAtOnce) {
  std::set<size_t> failing{2, 4};  // By launch: two red nights, then three launches that pass.
  fake.world = [&](const Experiment& cell) {
    const size_t launch = fake.launched.size();
    const bool has_it = number_of(cell) >= 3 && cell.pins.reverted != Strings{commits[3]};
    return has_it && (failing.contains(launch) || (launch > 7 && launch % 3 != 0))
               ? Fate{.fault = Outcome::kStartupFailed}
               : Fate();
  };
  for (const size_t commit : {1, 4, 6}) night(at(commit));
  const Experiment cell = at(8);
  const Stored run = night(cell);
  const Triage triage =
      triage_failures({&cell, 1}, {&run, 1}, {.deadline = HUGE_VAL}, editor, fake, fake.store).at(0);
  EXPECT_FALSE(triage.confirmed);
  EXPECT_EQ(triage.bisect.value_or(BisectResult()).culprit, commits[3]);
}

TEST_F(Workflows, BisectCountsOnlyStoredRunsOfTheSameExperiment) {
  const auto stored_runs = [&](const std::string& value) {
    Experiment cell = at(0);
    cell.variables["BACKEND"] = value;
    return forecast_bisect({.cell = cell, .good = commits[0], .bad = commits.back()}, fake, fake.store)
        .stored_runs;
  };
  for (const size_t commit : {0, 12}) {
    Experiment cell = at(commit);
    cell.variables["BACKEND"] = "a";
    once(cell);
  }
  EXPECT_EQ(stored_runs("a"), 2);
  EXPECT_EQ(stored_runs("b"), 0);
}

TEST_F(Workflows, NarrowFindsThePairThatFailsAndThenNeedsNoLaunch) {
  fake.world = [](const Experiment& cell) {
    return cell.variables.contains("B") && cell.variables.contains("D") ? Fate{.fault = Outcome::kCrashed}
                                                                        : Fate();
  };
  Experiment cell = at(0);
  cell.variables = {{"A", "1"}, {"B", "1"}, {"C", "1"}, {"D", "1"}};
  EXPECT_THAT(run_narrow({cell}, editor, fake, fake.store).changes, ElementsAre("B", "D"));
  const size_t launches = fake.launched.size();
  EXPECT_THAT(run_narrow({cell}, editor, fake, fake.store).changes, ElementsAre("B", "D"));
  EXPECT_EQ(fake.launched.size(), launches);
}

TEST_F(Workflows, ReproMeasuresHowOftenASymptomComesBack) {
  fake.world = [this](const Experiment&) {
    return fake.launched.size() % 2 == 1 ? Fate{.fault = Outcome::kHung} : Fate();
  };
  const Reproduction result = reproduce({at(0)}, once(at(0)), {.repeats = 4}, fake, fake.store);
  EXPECT_EQ(result.verdict, ReproVerdict::kReproduced);
  EXPECT_EQ(std::pair(result.came_back, result.measured), std::pair(2, 4));
}

TEST_F(Workflows, TriageFindsTheCulpritOnceAndRemembersIt) {
  break_from(6);
  const auto triage = [&](size_t commit) {
    Experiment cell = at(commit);
    cell.gate.min_accuracy = 0.6;
    const Stored run = night(cell);
    return triage_failures({&cell, 1}, {&run, 1}, {.deadline = HUGE_VAL}, editor, fake, fake.store);
  };
  EXPECT_TRUE(triage(2).empty());
  EXPECT_EQ(triage(10).at(0).bisect.value_or(BisectResult()).culprit, commits[6]);
  const size_t launches = fake.launched.size();
  EXPECT_TRUE(triage(12).at(0).known);
  EXPECT_EQ(fake.launched.size(), launches + 1);
}

}  // namespace
}  // namespace evalbisect
