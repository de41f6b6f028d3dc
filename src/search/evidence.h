#pragma once

// Turns observations into likelihoods for one symptom. From here on commits are counted from the good end, so
// that the search for a fix is the search for a break.

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "search/accuracy.h"
#include "search/bisect_types.h"

namespace evalbisect {

struct SearchAttempt {
  std::size_t index = 0;   // Among the observations.
  std::size_t commit = 0;  // One past the bad end if a commit was reverted there.
  const BisectObservation* seen = nullptr;
  bool at_bad_end = false;

  bool launched() const { return !seen->untestable && !seen->stored; }
  bool scored() const { return !seen->untestable && !seen->failure && !seen->answers.empty(); }
};

struct SymptomEvidence {
  Symptom symptom = Symptom::accuracy;
  std::vector<double> effects{1};  // Their prior.
  std::vector<double> flakiness;
  LaunchForecast forecast;
  std::vector<LaunchLikelihood> likelihoods;
  std::vector<std::size_t> sources;  // The observation behind each likelihood.
  std::size_t questions = 0;         // That a probe needs at most.
  std::size_t onset = 0;
  // A stored failure of the bad end and a stored pass of the good one stand in for launches of both.
  bool bad_end_seen = false;
  bool good_end_seen = false;
  std::optional<AccuracyReference> reference;  // Set if the symptom is accuracy.
};

// How often a launch's result has nothing to do with its commit. A stored run was made on another day, but
// the bad end's is what the search is about.
inline double fluke_rate(const SearchAttempt& attempt) {
  return attempt.seen->stored && !attempt.at_bad_end ? 0.05 : 0.003;
}

SymptomEvidence weigh_evidence(const BisectProblem& problem, std::span<const SearchAttempt> attempts);
SymptomEvidence weigh_accuracy(const BisectProblem& problem, std::span<const SearchAttempt> attempts);

}  // namespace evalbisect
