#pragma once

#include "model/findings/check.h"
#include "report/formats/document.h"

namespace evalbisect {

// The verdict, the before/after table, and what there is to say of each cell.
Document check_report(const CheckResult& result);

// The head's runs as CI should count them: a failure that is not the branch's passes, with a note.
std::vector<Run> runs_as_checked(const CheckResult& result);

}  // namespace evalbisect
