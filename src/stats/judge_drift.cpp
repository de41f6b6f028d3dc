#include <fmt/format.h>

#include "stats/drift.h"
#include "stats/judge.h"

namespace evalbisect {

std::string drift_as_reason(const Drift& drift) {
  return fmt::format("the fingerprint lies {:.3f} from that of {}, against a noise limit of {:.3f}: {}",
                     drift.distance, drift.against, drift.limit, drift.onset);
}

void record_drift(const Fingerprint& fingerprint, const Reference& reference, Run& run) {
  if (reference.baseline) run.fingerprint = measure_drift(fingerprint, reference.baseline->fingerprints);
  if (run.fingerprint) run.fingerprint->against = "the baseline";
  for (const auto& [cell, theirs] : reference.controls) {
    auto drift = measure_drift(fingerprint, {&theirs, 1});
    if (!drift) continue;
    drift->against = cell;
    run.layout_drift.push_back(*drift);
    // Scripts read one field, so it must not say that all is well while a layout disagrees.
    if (!run.fingerprint || (drift->drifted && !run.fingerprint->drifted)) run.fingerprint = drift;
  }
}

void apply_drift(const Gate& gate, Run& run) {
  // A launch has at least shown that the stack serves; `eval` has shown nothing.
  if (run.tally.planned == 0 && !run.fingerprinted && (gate.fingerprint || run.processes.empty())) {
    run.outcome = Outcome::kInconclusive;
    run.reason = "nothing was measured: no question was asked, and there is no fingerprint";
  }
  if (gate.fingerprint && !run.fingerprinted && !run.gate.baseline_runs.empty() &&
      run.outcome == Outcome::kPass) {
    run.outcome = Outcome::kInconclusive;
    run.reason += ", but gate.fingerprint could not be checked: the server gives no log-probabilities";
  }
  if (!run.fingerprint) {
    if (run.tally.planned == 0 && run.fingerprinted)
      run.reason += ", and the fingerprint has no other to be compared with";
    return;
  }
  run.gated = run.gated || gate.fingerprint;
  const Drift& drift = *run.fingerprint;
  if (!drift.drifted) {
    if (run.tally.planned == 0)
      run.reason =
          fmt::format("the fingerprint agrees with that of {}; no question was asked", drift.against);
  } else if (gate.fingerprint && !is_fault(run.outcome)) {
    run.outcome = Outcome::kAccuracyRegression;
    run.gate.launch_again = false;
    run.reason = drift_as_reason(drift) + (run.tally.planned == 0 ? "" : "; " + describe_score(run.tally));
  } else {
    run.notes.push_back(drift_as_reason(drift));
  }
}

}  // namespace evalbisect
