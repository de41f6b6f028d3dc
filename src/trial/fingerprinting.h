#pragma once

#include <optional>

#include "result/fingerprint.h"
#include "trial/evaluation.h"

namespace evalbisect {

// Takes the fingerprint, stores it with the run, and records how far it lies from the reference's. Throws
// what send_requests() throws.
void fingerprint_run(const Sitting& sitting, ServerWatch& servers, const RunWriter& writer, Run& run);

// After the run is judged: drift fails it under `gate.fingerprint`, and is otherwise a warning.
void apply_drift(const GateRules& gate, Run& run);

// Nothing if the run has none, or a damaged one.
std::optional<Fingerprint> load_fingerprint(const Run& run);

}  // namespace evalbisect
