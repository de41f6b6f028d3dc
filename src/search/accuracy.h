#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "search/stopper.h"
#include "stats/drop_model.h"

namespace evalbisect {

// What was known of the good end's accuracy before the search.
struct GoodEndExpectation {
  BaselineSummary stored;
  std::optional<double> floor;
  std::size_t questions = 0;

  // True if `answers` lie clearly below the stored runs or the floor.
  bool missed_by(std::span<const SentAnswer> answers) const;
};

// What probes are compared with when the symptom is accuracy.
struct AccuracyReference {
  GoodEndExpectation expectation;
  std::size_t good_end_misses = 0;  // Launches of the good end that missed the expectation.
  Marks bad_end;                    // Its first launch, from the onset on.

  BaselineSummary baseline;
  bool complete = false;  // The baseline covers the evaluation, not just its first questions.
  std::size_t start = 0;  // Earlier answers prove nothing, because the fault appears late.
  DropModel model{ScoreNoise{}};

  ScoreTally tally(std::span<const SentAnswer> answers) const;
};

// The bad end's first launch stops once it is plainly broken. A smaller drop needs all of it.
ProbeStopper::Rule bad_end_rule(const AccuracyReference& reference);
// The good end's stops once it has answered enough for later probes to tell the two ends apart.
ProbeStopper::Rule good_end_rule(const AccuracyReference& reference);
// Any other stops at odds of `decisive` to one either way, given a probability for each effect of the model.
ProbeStopper::Rule probe_rule(const AccuracyReference& reference, std::vector<double> effects,
                              double decisive);

}  // namespace evalbisect
