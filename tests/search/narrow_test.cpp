#include "search/narrow.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "support/property.h"
#include "support/simulated_engine.h"

namespace evalbisect {
namespace {

using testing::ElementsAre;

struct Narrowed {
  NarrowStep step;
  std::vector<NarrowObservation> seen;
};

Narrowed narrow_with(const NarrowProblem& problem,
                     const std::function<SetReading(const ChangeSet&)>& launch) {
  Narrowed run;
  while ((run.step = next_narrow_step(problem, run.seen)).probe) {
    run.seen.push_back({*run.step.probe, launch(*run.step.probe)});
  }
  return run;
}

SetReading fails_if(bool condition) { return condition ? SetReading::kFails : SetReading::kPasses; }

bool applies(const ChangeSet& applied, const ChangeSet& changes) {
  return std::ranges::includes(applied, changes);
}

TEST(Narrow, FindsExactlyTheChangesThatFailTogether) {
  EXPECT_PROPERTY([] {
    const std::size_t count = *rc::gen::inRange(1U, 4U);
    ChangeSet causes =
        *rc::gen::unique<ChangeSet>(count, rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 32)));
    std::ranges::sort(causes);
    const Narrowed run =
        narrow_with({.changes = 32}, [&](const ChangeSet& set) { return fails_if(applies(set, causes)); });
    RC_ASSERT(run.step.verdict == SearchVerdict::kCulprit);
    RC_ASSERT(run.step.changes == causes);
    RC_ASSERT(run.seen.size() <= 11 * count);
  });
}

TEST(Narrow, WhateverTheEngineDoesTheAnswerHasNoSpareChange) {
  EXPECT_PROPERTY([] {
    const auto table = *rc::gen::container<std::vector<int>>(32, rc::gen::element(0, 1, 2));
    const auto launch = [&](const ChangeSet& applied) {
      if (applied.empty() || applied.size() == 5) return fails_if(!applied.empty());
      std::size_t row = 0;
      for (const std::size_t change : applied) row |= 1U << change;
      return static_cast<SetReading>(table[row]);
    };
    const NarrowStep step = narrow_with({.changes = 5}, launch).step;
    RC_ASSERT(step.verdict == SearchVerdict::kCulprit);
    RC_ASSERT(launch(step.changes) == SetReading::kFails);
    for (const std::size_t change : step.changes) {
      ChangeSet rest = step.changes;
      std::erase(rest, change);
      RC_ASSERT(launch(rest) != SetReading::kFails);
    }
  });
}

TEST(Narrow, FindsTheSmallestFixPastAnotherSymptom) {
  const Narrowed run = narrow_with({.changes = 6, .find_fix = true}, [](const ChangeSet& applied) {
    if (!applies(applied, {1})) return SetReading::kFails;
    return applies(applied, {4}) ? SetReading::kPasses : SetReading::kOtherFailure;
  });
  EXPECT_EQ(run.step.verdict, SearchVerdict::kCulprit);
  EXPECT_THAT(run.step.changes, ElementsAre(1, 4));
  EXPECT_TRUE(run.seen.front().applied.empty());
}

TEST(Narrow, OutvotesOneFalseFailureWhereverItFalls) {
  for (int fluke = 0; fluke < 9; ++fluke) {
    int launch = 0;
    const Narrowed run = narrow_with({.changes = 32}, [&](const ChangeSet& applied) {
      return fails_if(launch++ == fluke || applies(applied, {21}));
    });
    EXPECT_EQ(run.step.verdict, SearchVerdict::kCulprit);
    EXPECT_THAT(run.step.changes, ElementsAre(21)) << fluke;
  }
}

TEST(Narrow, AFaultThatComesAndGoesListsNoInnocentChange) {
  simulated::Random random(1);
  int right = 0;
  for (std::size_t cause = 0; cause < 32; ++cause) {
    const auto launch = [&](const ChangeSet& applied) {
      return fails_if(applies(applied, {cause}) && random.chance(0.7));
    };
    const NarrowStep step = narrow_with({.changes = 32}, launch).step;
    right += step.verdict == SearchVerdict::kCulprit && step.changes == ChangeSet{cause} ? 1 : 0;
  }
  EXPECT_GE(right, 30);
}

TEST(Narrow, ChecksBothEnds) {
  const auto verdict = [](std::size_t changes, SetReading always) {
    return narrow_with({.changes = changes}, [always](const ChangeSet&) { return always; }).step.verdict;
  };
  for (const std::size_t changes : {0U, 8U}) {
    EXPECT_EQ(verdict(changes, SetReading::kPasses), SearchVerdict::kNotReproduced);
    EXPECT_EQ(verdict(changes, SetReading::kFails), SearchVerdict::kGoodEndFails);
    EXPECT_EQ(verdict(changes, SetReading::kOtherFailure), SearchVerdict::kInconclusive);
  }
}

TEST(Narrow, StopsAtItsBudgetWithTheSmallestSetSoFar) {
  const Narrowed run = narrow_with({.changes = 32, .launch_budget = 5},
                                   [](const ChangeSet& set) { return fails_if(applies(set, {2})); });
  EXPECT_EQ(run.seen.size(), 5U);
  EXPECT_EQ(run.step.verdict, SearchVerdict::kInconclusive);
  EXPECT_THAT(run.step.changes, ElementsAre(0, 1, 2, 3));
}

}  // namespace
}  // namespace evalbisect
