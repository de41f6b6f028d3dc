#pragma once

// Fingerprints say that something changed, not that it did harm. They therefore shape only the prior, and
// rule nothing out: the verdict still has to be earned in accuracy.

#include <cstddef>
#include <span>
#include <vector>

#include "search/evidence.h"

namespace evalbisect {

// The fingerprint changes at one or more of the commits first..last; none before `last` has been
// fingerprinted.
struct MovedStretch {
  std::size_t first = 0;
  std::size_t last = 0;
  double weight = 0;  // Up to 1; less for a change barely over the noise limit.
};

// Empty unless the ends differ clearly, and every commit's fingerprint repeats.
std::vector<MovedStretch> moved_stretches(const BisectProblem& problem,
                                          std::span<const SearchAttempt> attempts);

// Gives six sevenths of the candidates' weight to the stretches. `prior` is indexed as in CulpritPrior.
void favour_stretches(std::vector<double>& prior, std::span<const MovedStretch> stretches);

}  // namespace evalbisect
