#pragma once

#include "report/document.h"
#include "result/narrowing.h"

namespace evalbisect {

// The finding as a heading of this level, and the probes that it rests on.
Document narrowing_report(const Narrowing& result, int level = 2);

}  // namespace evalbisect
