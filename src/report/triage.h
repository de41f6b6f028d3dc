#pragma once

#include <span>

#include "model/findings/triage.h"
#include "report/formats/document.h"
#include "report/verdict.h"

namespace evalbisect {

// The verdict on each failure.
Document triage_verdicts(std::span<const Triage> triages);

// What each triage saw: its steps, the history, the probes, replies and the minimal recipe.
Document triage_evidence(std::span<const Triage> triages);

// A night: its headline, the verdict on each failure, then the matrix.
Document morning_report(std::span<const Run> runs, std::span<const Triage> triages, bool with_evidence);

// The keys that --bisect adds to a nightly's JSON: `triage` and `failures`.
Json triage_json(std::span<const Triage> triages);

}  // namespace evalbisect
