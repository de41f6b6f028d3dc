#pragma once

#include <span>
#include <string>

#include "model/run.h"
#include "report/formats/document.h"

namespace evalbisect {

// A run as an engine's maintainers need it: symptom, commands, first error, sample replies and environment.
// `repro` is the command that runs it again, and `repeated` says what came of that, if anything.
Document bug_report(const Run& run, std::span<const Answer> answers, const std::string& repro,
                    const std::string& repeated);

}  // namespace evalbisect
