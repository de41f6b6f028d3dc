#include "search/bisect.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <stdexcept>

#include "search/simulated_history.h"
#include "support/property.h"

namespace evalbisect::simulated {
namespace {

History small_history(std::size_t culprit, double drop = 0.9) {
  return {.questions = fixed_questions(184, 200), .tau = 0, .culprit = culprit, .drop = drop};
}

SearchRun run_search(const BisectProblem& problem, const History& history, const SearchScript& script = {}) {
  Random random(history.culprit);
  return bisect(problem, history, random, script);
}

MATCHER_P(Blames, commit, "") {
  *result_listener << arg.status.reason << ": " << arg.status.first << ".." << arg.status.last;
  return arg.status.verdict == SearchVerdict::kCulprit &&
         arg.status.first == static_cast<std::size_t>(commit) && arg.status.last == arg.status.first;
}

std::ptrdiff_t launches_of(const SearchRun& run, std::size_t commit) {
  return std::ranges::count(run.probes, commit, &BisectProbe::commit);
}

TEST(Bisection, FindsEveryCollapseAndConfirmsItAgainstItsParent) {
  for (const std::size_t commits : {1U, 2U, 7U}) {
    for (std::size_t culprit = 1; culprit <= commits; ++culprit) {
      const SearchRun run = run_search({.commits = commits}, small_history(culprit));
      EXPECT_THAT(run, Blames(culprit));
      EXPECT_EQ(run.probes[0].commit, commits);
      EXPECT_EQ(run.probes[1].commit, 0U);
      EXPECT_GE(launches_of(run, culprit), 2);
      EXPECT_GE(launches_of(run, culprit - 1), 1);
      const Proof proof = run.status.causes.at(0).proof;
      EXPECT_TRUE(proof.both_orders && proof.explains_drop && proof.revert == RevertTest::kCures);
      EXPECT_GE(run.status.confidence, 0.99);
      EXPECT_FALSE(run.status.intermittent);
    }
  }
}

TEST(Bisection, ACollapseNeverPaysForAFullBaseline) {
  const SearchRun run = run_search({.commits = 10'000}, {.culprit = 6'789});
  EXPECT_THAT(run, Blames(6'789));
  EXPECT_LE(run.status.launches, 23U);
  EXPECT_LE(run.status.questions, 600U);
  EXPECT_NEAR(run.status.drop, 0.9, 0.1);
}

TEST(Bisection, FindsASmallDropInNoise) {
  const SearchRun run = run_search({.commits = 16}, {.culprit = 11, .drop = 0.04});
  EXPECT_THAT(run, Blames(11));
  EXPECT_NEAR(run.status.drop, 0.04, 0.015);
}

TEST(Bisection, WorksWithFewQuestionsAndWeakModels) {
  EXPECT_THAT(run_search({.commits = 8}, {.questions = fixed_questions(18, 20), .tau = 0, .culprit = 3}),
              Blames(3));
  EXPECT_THAT(run_search({.commits = 8}, {.questions = fixed_questions(7, 8), .tau = 0, .culprit = 3}),
              Blames(3));
  const Questions coin_tosses(std::vector(200, 0.4));
  EXPECT_THAT(run_search({.commits = 8}, {.questions = coin_tosses, .culprit = 6, .drop = 0.4}), Blames(6));
  EXPECT_THAT(run_search({.commits = 8},
                         {.questions = fixed_questions(24, 200), .tau = 0, .culprit = 2, .drop = 0.12}),
              Blames(2));
}

TEST(Bisection, ProbesOutlastALateOnset) {
  const SearchRun run = run_search({.commits = 16}, {.culprit = 5, .onset = 80});
  EXPECT_THAT(run, Blames(5));
  EXPECT_NEAR(static_cast<double>(run.status.onset), 80, 5);
  for (const BisectObservation& seen : run.seen) {
    EXPECT_GT(seen.answers.size(), 80U);
    EXPECT_LT(seen.answers.size(), 200U);
  }
}

TEST(Bisection, FindsAFix) {
  for (const std::size_t culprit : {1U, 6U, 9U}) {
    History history = small_history(culprit);
    history.fixes = true;
    const SearchRun run = run_search({.commits = 9}, history);
    EXPECT_THAT(run, Blames(culprit));
    EXPECT_EQ(run.probes[0].commit, 0U);
    EXPECT_GE(run.status.probability[culprit], 0.99);
  }
}

TEST(Bisection, TheBadEndDefinesTheSymptom) {
  for (const Symptom failure :
       {Symptom::startup_failure, Symptom::request_errors, Symptom::crash, Symptom::hang}) {
    History history = small_history(40);
    history.failure = failure;
    history.onset = 50;
    const SearchRun run = run_search({.commits = 64}, history);
    EXPECT_THAT(run, Blames(40));
    EXPECT_EQ(run.status.symptom, failure);
    EXPECT_EQ(run.probes.back().questions, failure == Symptom::startup_failure ? 0U : 132U);
  }
}

TEST(Bisection, ReportsAnIntermittentFaultWithItsRate) {
  History history = small_history(21);
  history.failure = Symptom::crash;
  history.rate = 0.5;
  const SearchRun run = run_search({.commits = 32}, history);
  EXPECT_THAT(run, Blames(21));
  EXPECT_TRUE(run.status.intermittent);
  EXPECT_NEAR(static_cast<double>(run.status.showed) / static_cast<double>(run.status.exposed), 0.5, 0.25);
}

SearchScript failing_to_start(std::size_t commit, int times) {
  return {.tamper = [commit, times](BisectObservation& seen) mutable {
    if (seen.commit == commit && times-- > 0) seen = {.commit = commit, .failure = Symptom::startup_failure};
  }};
}

TEST(Bisection, AParentThatNeverStartsGivesARange) {
  const SearchRun run = run_search({.commits = 16}, small_history(11), failing_to_start(10, 99));
  EXPECT_EQ(run.status.verdict, SearchVerdict::kRange);
  EXPECT_EQ(run.status.first, 10U);
  EXPECT_EQ(run.status.last, 11U);
  EXPECT_EQ(launches_of(run, 10), 2);
}

TEST(Bisection, OneFailedStartDoesNotMisleadAnywhere) {
  for (const std::size_t commit : {0U, 10U, 16U}) {
    EXPECT_THAT(run_search({.commits = 16}, small_history(11), failing_to_start(commit, 1)), Blames(11))
        << commit;
  }
}

TEST(Bisection, GetsPastALongStretchOfBrokenBuilds) {
  History history = small_history(90);
  history.failure = Symptom::startup_failure;
  for (std::size_t commit = 30; commit < 80; ++commit) history.unbuildable.insert(commit);
  const SearchRun run = run_search({.commits = 100}, history);
  EXPECT_THAT(run, Blames(90));
  EXPECT_LE(run.seen.size() - run.status.launches, 6U);
}

TEST(Bisection, AnUntestableEndBlamesNobody) {
  for (const std::size_t end : {0U, 8U}) {
    History history = small_history(4);
    history.unbuildable = {end};
    const SearchRun run = run_search({.commits = 8}, history);
    EXPECT_TRUE(run.status.finished);
    EXPECT_EQ(run.status.verdict, SearchVerdict::kInconclusive);
  }
  EXPECT_EQ(run_search({.commits = 8}, small_history(4), failing_to_start(0, 99)).status.verdict,
            SearchVerdict::kGoodEndFails);
}

TEST(Bisection, NoFaultIsNotReproduced) {
  const SearchRun run = run_search({.commits = 16}, small_history(17));
  EXPECT_EQ(run.status.verdict, SearchVerdict::kNotReproduced);
  EXPECT_LE(run.status.launches, 15U);
  EXPECT_GT(run.status.smallest_drop, 0);

  const SearchRun hopeless = run_search({.commits = 16}, small_history(0, 0.92));
  EXPECT_EQ(hopeless.status.verdict, SearchVerdict::kNotReproduced);
  EXPECT_EQ(hopeless.status.smallest_drop, 0);
}

TEST(Bisection, NoticesAGoodEndThatFails) {
  History crashing = small_history(0);
  crashing.failure = Symptom::crash;
  Random random(1);
  SearchScript stored{.stored = {small_history(9).launch({0}, ProbeStopper(200), random.order(200), random)}};
  stored.stored[0].stored = true;
  for (const SearchRun& run :
       {run_search({.commits = 8}, crashing), run_search({.commits = 8, .floor = 0.7}, small_history(0)),
        run_search({.commits = 8}, small_history(0), stored)}) {
    EXPECT_EQ(run.status.verdict, SearchVerdict::kGoodEndFails);
    EXPECT_LE(run.status.launches, 4U);
    EXPECT_LE(run.status.questions, 130U);
  }
}

TEST(Bisection, ABadNodeEveryThirdLaunchIsNobodysFault) {
  for (const int phase : {0, 1, 2}) {
    const SearchScript script{.tamper = [launch = phase](BisectObservation& seen) mutable {
      if (launch++ % 3 != 0) return;
      for (SentAnswer& answer : seen.answers) answer.correct = answer.question % 5 < 2;
    }};
    History history = small_history(17);
    history.questions = fixed_questions(55, 60);
    EXPECT_THAT(run_search({.commits = 16}, history, script).status.verdict,
                testing::AnyOf(SearchVerdict::kGoodEndFails, SearchVerdict::kNotReproduced))
        << phase;
  }
}

TEST(Bisection, StopsAtItsBudgetWithTheBestRange) {
  const SearchRun run =
      run_search({.commits = 256, .launch_budget = 7}, small_history(20), {.options = {.slots = 2}});
  EXPECT_EQ(run.status.verdict, SearchVerdict::kInconclusive);
  EXPECT_EQ(run.status.launches, 7U);
  EXPECT_LE(run.status.first, 20U);
  EXPECT_GE(run.status.last, 20U);
  EXPECT_LT(run.status.last - run.status.first, 100U);
}

TEST(Bisection, CiHistoryLeavesOnlyItsSuspectsToTry) {
  BisectProblem problem{.commits = 256};
  problem.history.insert(problem.history.end(), 9, {124, false});
  problem.history.insert(problem.history.end(), 9, {128, true});
  const SearchRun run = run_search(problem, small_history(126));
  EXPECT_THAT(run, Blames(126));
  EXPECT_LE(run.status.launches, 6U);
  EXPECT_THAT(run_search(problem, small_history(30)), Blames(30));
}

TEST(Bisection, SuspicionSpeedsTheSearchAndRulesNothingOut) {
  BisectProblem problem{.commits = 256, .suspicion = std::vector(257, 0.0)};
  problem.suspicion[200] = 1;
  const SearchRun suspected = run_search(problem, small_history(200));
  EXPECT_THAT(suspected, Blames(200));
  EXPECT_LE(suspected.status.launches, 10U);
  EXPECT_THAT(run_search(problem, small_history(77)), Blames(77));
}

TEST(Bisection, ParallelProbesSaveRoundsAndLowConfidenceSavesLaunches) {
  const SearchRun plain = run_search({.commits = 64}, small_history(50));
  const SearchRun parallel = run_search({.commits = 64}, small_history(50), {.options = {.slots = 3}});
  const SearchRun hasty = run_search({.commits = 64, .confidence = 0.9}, small_history(50));
  EXPECT_THAT(parallel, Blames(50));
  EXPECT_THAT(hasty, Blames(50));
  EXPECT_LE(parallel.rounds + 4, plain.rounds);
  EXPECT_LE(hasty.status.launches + 2, plain.status.launches);
}

TEST(Bisection, ResumesFromItsObservationsAndForeseesItsLength) {
  const BisectProblem problem{
      .commits = 64, .questions = 200, .can_revert = [](std::size_t, std::size_t) { return true; }};
  const SearchRun run = run_search(problem, small_history(37));
  for (std::size_t done = 0; done < run.seen.size(); ++done) {
    const Bisection resumed(problem, std::span(run.seen).first(done));
    EXPECT_EQ(resumed.next().front().commit, run.probes[done].commit);
    EXPECT_NEAR(resumed.status().launches_left, static_cast<double>(run.seen.size() - done), 4.5) << done;
  }
}

TEST(Bisection, PrefersBuiltCommitsAndSaysWhichToBuild) {
  const BisectProblem problem{.commits = 64, .questions = 200};
  const SearchRun run = run_search(problem, small_history(37));
  const Bisection search(problem, std::span(run.seen).first(2));
  ProbeOptions options{.costs = std::vector(65, 55.0)};
  options.costs[0] = options.costs[24] = options.costs[64] = 15;
  const BisectProbe probe = search.next(options).front();
  EXPECT_EQ(probe.commit, 24U);
  EXPECT_THAT(search.likely_after(probe),
              testing::UnorderedElementsAre(testing::Field(&BisectProbe::commit, 12),
                                            testing::Field(&BisectProbe::commit, 44)));
  EXPECT_EQ(search.next({.slots = 3, .running = {30}}).size(), 2U);
  EXPECT_EQ(Bisection(problem, {}).next({.slots = 3, .running = {64}}).at(0).purpose, ProbePurpose::good_end);
}

std::vector<std::size_t> culprits_of(const SearchRun& run) {
  std::vector<std::size_t> commits;
  std::ranges::transform(run.status.causes, std::back_inserter(commits), &BisectCause::last);
  return commits;
}

TEST(Proof, WhereverTwoBreaksLieOnlyTheLiveOnesAreNamed) {
  EXPECT_PROPERTY([] {
    auto at = *rc::gen::unique<std::vector<std::size_t>>(
        3, rc::gen::resize(100, rc::gen::inRange<std::size_t>(1, 13)));
    std::ranges::sort(at);
    const bool mended = *rc::gen::arbitrary<bool>();
    History history = small_history(at[2]);
    history.failure = Symptom::startup_failure;
    history.others = {{at[0], 0.9, mended ? at[1] : SIZE_MAX, *rc::gen::arbitrary<bool>()}};
    const SearchScript script{.tamper = [&](BisectObservation& seen) {
      if (history.drop_of_others({.commit = seen.commit, .reverted = seen.reverted}) > 0)
        seen.failure = history.failure;
    }};
    RC_ASSERT(culprits_of(run_search({.commits = 12}, history, script)) ==
              (mended ? std::vector{at[2]} : std::vector{at[0], at[2]}));
  });
}

TEST(Proof, TwoDropsEachGetTheirShareAndASlideGetsNoCulprit) {
  const SearchRun two = run_search({.commits = 30}, {.culprit = 23, .drop = 0.3, .others = {{8, 0.3}}});
  ASSERT_THAT(culprits_of(two), testing::ElementsAre(8, 23));
  for (const BisectCause& cause : two.status.causes) EXPECT_NEAR(cause.drop, 0.3, 0.13);
  const SearchRun slide = run_search({.commits = 100}, {.culprit = 101, .slide = 0.002});
  EXPECT_EQ(slide.status.verdict, SearchVerdict::kGradual);
  EXPECT_NEAR(slide.status.total_drop, 0.2, 0.05);
}

TEST(Proof, CleanBuildsOverruleReusedOnes) {
  History history = small_history(5);
  history.stale_until = 9;
  const SearchRun header = run_search({.commits = 16, .builds = true}, history);
  EXPECT_THAT(header, Blames(5));
  EXPECT_EQ(header.status.caches_misled_at, 8U);
  history.culprit = 0;
  EXPECT_EQ(run_search({.commits = 16, .builds = true}, history).status.verdict,
            SearchVerdict::kGoodEndFails);
}

TEST(Proof, ASickMachineIsNamedAndLeftOut) {
  for (const std::size_t culprit : {7U, 17U}) {
    History history = small_history(culprit);
    history.sick_machine = 0;
    const SearchRun run = run_search({.commits = 16, .machines = 4}, history,
                                     {.options = {.slots = 4, .machines = {0, 1, 2, 3}}});
    EXPECT_EQ(culprits_of(run), culprit == 7 ? std::vector{culprit} : std::vector<std::size_t>());
    EXPECT_TRUE(culprit == 7 || run.status.sick_machine == 0U);
  }
}

TEST(Bisection, RefusesNonsense) {
  const std::vector<BisectObservation> outside{{.commit = 5}};
  EXPECT_THROW(Bisection({.commits = 4}, outside), std::invalid_argument);
  EXPECT_THROW(Bisection({.commits = 0}, {}), std::invalid_argument);
  EXPECT_THROW(Bisection({.confidence = 1}, {}), std::invalid_argument);
  EXPECT_THROW(Bisection({}, {}).next({.costs = {1, 0}}), std::invalid_argument);
}

TEST(Fingerprints, SteerSoThatOnlyTheEndsAndTheSuspectAreScored) {
  History history = small_history(43, 0.1);
  history.moves = {{43, 3}};
  const SearchRun run = run_search({.commits = 64}, history);
  EXPECT_THAT(run, Blames(43));
  EXPECT_TRUE(run.status.steered);
  EXPECT_EQ(run.status.symptom, Symptom::accuracy);
  for (const BisectProbe& probe : run.probes) {
    if (probe.questions == 0 || !probe.reverted.empty()) continue;
    EXPECT_THAT(probe.commit, testing::AnyOf(0, 42, 43, 64));
  }
}

TEST(Fingerprints, NeverGetAHarmlessCommitBlamed) {
  for (const double own : {0.0, 3.0}) {
    History history = small_history(25, 0.1);
    history.moves = {{9, 9}, {25, own}};
    EXPECT_THAT(run_search({.commits = 32}, history), Blames(25));
  }
  History healthy = small_history(33);
  healthy.moves = {{9, 9}};
  EXPECT_EQ(run_search({.commits = 32}, healthy).status.verdict, SearchVerdict::kNotReproduced);
}

TEST(Fingerprints, CanBeTheSymptomWhereAccuracyShowsNothing) {
  for (const std::size_t questions : {0U, 8U}) {
    const History history{.questions = fixed_questions(0, questions),
                          .tau = 0,
                          .culprit = 20,
                          .drop = 0,
                          .moves = {{5, 1.2}, {20, 8}}};
    const SearchRun run = run_search({.commits = 32, .drift_is_failure = true}, history);
    EXPECT_THAT(run, Blames(20));
    EXPECT_EQ(run.status.symptom, Symptom::drift);
    EXPECT_EQ(run.status.questions, 2 * questions);
  }
  EXPECT_EQ(run_search({.commits = 4}, {.questions = fixed_questions(0, 0)}).status.reason,
            "the ends have no fingerprints to compare");
}

}  // namespace
}  // namespace evalbisect::simulated
