#pragma once

#include <cstddef>

#include "stats/baseline.h"

namespace evalbisect {

struct PairedTest {
  std::size_t compared = 0;  // Questions that both sides answered.
  double expected = 0;       // The baseline's accuracy on them.
  double drop = 0;
  double standard_error = 0;
  double p = 1;  // One-sided: small when the candidate is worse.
};

// Tests whether the candidate's launches fail more than the baseline's, given each question's total of
// passes. Exact at tau = 0; launch noise is added as a normal shift.
PairedTest paired_test(const BaselineSummary& baseline, const BaselineSummary& candidate, double tau);

}  // namespace evalbisect
