#pragma once

#include <span>
#include <string>

#include "model/findings/triage.h"

namespace evalbisect {

// JUnit XML with a suite for each recipe and a case for each run. A fault is a `failure`, no verdict is an
// `error`, and a cell that was never reached or is quarantined is `skipped`. A triaged failure starts with
// its verdict. `warnings` are of the report as a whole.
std::string junit_xml(std::span<const Run> runs, std::span<const Triage> triages = {},
                      const Strings& warnings = {});

}  // namespace evalbisect
