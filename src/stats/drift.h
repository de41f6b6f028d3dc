#pragma once

#include <optional>
#include <span>

#include "model/fingerprint.h"
#include "model/run.h"

namespace evalbisect {

// Measures a fingerprint against those of healthy runs, whose own noise sets the limit. The candidate's noise
// plays no part, since a fault can be noisy. Nothing if they have no prompts in common.
std::optional<Drift> measure_drift(const Fingerprint& candidate, std::span<const Fingerprint> healthy);

}  // namespace evalbisect
