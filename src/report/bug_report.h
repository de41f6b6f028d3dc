#pragma once

#include <span>
#include <string>

#include "report/document.h"
#include "result/run.h"

namespace evalbisect {

// A run as an engine's maintainers need it: symptom, commands, first error, sample replies and environment.
// `repeated` says what came of running it again, if it was.
Document bug_report(const Run& run, std::span<const Answer> answers, const std::string& repeated = "");

}  // namespace evalbisect
