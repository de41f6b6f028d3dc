#pragma once

#include "model/findings/narrowing.h"
#include "report/formats/document.h"

namespace evalbisect {

// The finding as a heading of this level, and the probes that it rests on.
Document narrowing_report(const Narrowing& result, int level = 2);

Document narrowing_probes(const Narrowing& result);

}  // namespace evalbisect
