#pragma once

#include <cstddef>

#include "stats/baseline.h"

namespace evalbisect {

struct PairedTest {
  std::size_t compared = 0;  // Questions that both sides answered.
  double expected = 0;       // The baseline's accuracy on them, with its correction.
  double drop = 0;
  double standard_error = 0;
  double p = 1;  // One-sided: small when the candidate is worse.
};

// Tests whether the candidate's launches fail more than the baseline's, given each question's total of
// passes. Exact where `shift`, the noise between the two sides' mean scores, is 0.
PairedTest paired_test(const BaselineSummary& baseline, const BaselineSummary& candidate,
                       const LaunchNoise& shift);

// The same for a known launch noise.
PairedTest paired_test(const BaselineSummary& baseline, const BaselineSummary& candidate, double tau);

}  // namespace evalbisect
