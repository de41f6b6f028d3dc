#pragma once

#include <optional>

#include "history/verdict/finding.h"

namespace evalbisect {

// Smaller steps are within what a harmless change of numerics does to GSM8K.
inline constexpr double kSmallestAccuracyStep = 0.02;

// Looks for a change in the scores of jobs that passed. The scores are divided into high and low without
// regard to their order, and then examined as passes and failures are, so that a pull request, a runner or an
// image is told from a commit in the same way.
std::optional<SeriesFinding> examine_accuracy(const MarkedResults& marks, const TextTable& texts);

}  // namespace evalbisect
