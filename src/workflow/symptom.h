#pragma once

#include <utility>

#include "model/run.h"

namespace evalbisect {

// A fault that comes and goes is remembered for so many nights.
inline constexpr size_t kRecentNights = 14;

// Wilson's 95% interval for a share. With no trials it is 0 to 1.
std::pair<double, double> share_interval(int count, int trials);

// Whether two runs are at fault in the same way: the same outcome, and nothing that tells them apart in the
// first error of a start-up, the role and kind of a crash or of failed requests, or the size of a drop.
bool same_symptom(const Run& one, const Run& other);

// The test cases that fail in `after`, and did not in `before`.
Strings newly_failing(const Run& before, const Run& after);

// Whether a known failure accounts for another. It is stricter than same_symptom(), since nothing will be
// launched to find out: no further test case fails, and the replies are damaged text in both or in neither.
bool accounts_for(const Run& known, const Run& run);

}  // namespace evalbisect
