#pragma once

// The search for the smallest set of changes between two configurations that matters. The changes are opaque,
// numbered from 0, and the next step depends only on the results so far, so resuming is loading them again.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "model/findings/narrowing.h"
#include "model/recipe_editor.h"

namespace evalbisect {

struct NarrowProblem {
  std::size_t changes = 0;
  // False: a set is applied to the passing configuration, and the smallest that fails is sought.
  // True: it is applied to the failing one, and the smallest that passes is sought.
  bool find_fix = false;
  std::size_t launch_budget = 100;
};

struct NarrowObservation {
  ChangeSet applied;
  SetReading result = SetReading::kOtherFailure;
};

struct NarrowStep {
  std::optional<ChangeSet> probe;  // The set to launch next; absent once finished.
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  // With a culprit: a set that had the effect twice, and loses it without any one of its changes. Otherwise
  // the smallest set that has had the effect so far, or all the changes.
  ChangeSet changes;
  bool intermittent = false;
};

// The failing end is launched first, so that its symptom can define a failure. A set that has failed twice
// has the fault, however often it passed. Once that shows the fault to come and go, a pass takes more
// launches. A steady fault takes about 2 + k (log2(changes) + 3) launches for k causes.
NarrowStep next_narrow_step(const NarrowProblem& problem, std::span<const NarrowObservation> seen);

}  // namespace evalbisect
