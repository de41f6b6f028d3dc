#pragma once

#include <span>

#include "model/findings/triage.h"
#include "report/formats/document.h"

namespace evalbisect {

// One failure in full: the culprit, the evidence, the minimal recipe and the command that reproduces it.
// `minimal_recipe` is that file's text.
Document triage_report(const Triage& triage, const std::string& minimal_recipe);

// One failure in a few lines, as a later night repeats it.
Document triage_summary(const Triage& triage);

// The keys that --bisect adds to a nightly's JSON: `triage` and `failures`.
Json triage_json(std::span<const Triage> triages);

}  // namespace evalbisect
