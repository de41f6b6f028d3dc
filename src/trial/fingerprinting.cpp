#include "trial/fingerprinting.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/progress.h"
#include "eval/drift.h"
#include "eval/fingerprint.h"
#include "store/records.h"

namespace evalbisect {
namespace {

constexpr const char* kFingerprintFile = "fingerprint.json";

std::string drift_as_reason(const Drift& drift) {
  return fmt::format("the fingerprint lies {:.3f} from that of {}, against a noise limit of {:.3f}: {}",
                     drift.distance, drift.against, drift.limit, drift.onset);
}

void record_drift(const Fingerprint& fingerprint, const Reference& reference, Run& run) {
  if (reference.baseline) run.fingerprint = measure_drift(fingerprint, reference.baseline->fingerprints);
  if (run.fingerprint) run.fingerprint->against = "the baseline";
  for (const Run& control : reference.controls) {
    const auto theirs = load_fingerprint(control);
    auto drift = theirs ? measure_drift(fingerprint, {&*theirs, 1}) : std::nullopt;
    if (!drift) continue;
    drift->against = control.cell;
    run.layout_drift.push_back(*drift);
    // Scripts read one field, so it must not say that all is well while a layout disagrees.
    if (!run.fingerprint || (drift->drifted && !run.fingerprint->drifted)) run.fingerprint = drift;
  }
}

}  // namespace

void fingerprint_run(const Sitting& sitting, ServerWatch& servers, const RunWriter& writer, Run& run) {
  const double start = now();
  FingerprintTaker taker(sitting.exam.settings(), sitting.endpoint, sitting.stall, servers);
  if (auto fingerprint = taker.take()) {
    record_drift(*fingerprint, sitting.reference, run);
    run.seconds["fingerprint"] = now() - start;
    if (run.fingerprint && run.fingerprint->drifted)
      warn(run.cell + ": " + drift_as_reason(*run.fingerprint));
    taker.repeat(*fingerprint);
    write_object(writer.dir() / kFingerprintFile, *fingerprint);
    run.fingerprinted = true;
  } else {
    run.notes.push_back("there is no fingerprint, because the server gives no log-probabilities" +
                        (taker.last_error().empty() ? "" : " (" + taker.last_error() + ")"));
  }
  run.fingerprint_replies = taker.replies();
}

void apply_drift(const GateRules& gate, Run& run) {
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

std::optional<Fingerprint> load_fingerprint(const Run& run) {
  const fs::path path = fs::path(run.dir) / kFingerprintFile;
  if (!run.fingerprinted) return std::nullopt;
  return unless_damaged("the fingerprint of run " + run.id, [&] { return read_record<Fingerprint>(path); });
}

}  // namespace evalbisect
