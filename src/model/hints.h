#pragma once

#include <string>
#include <vector>

#include "model/run.h"

namespace evalbisect {

// What a run's replies suggest to look at, the gravest first.
std::vector<std::string> hints_for(const Run& run);

// What the run's recipe says that it could not honour.
std::vector<std::string> caveats_of(const Run& run);

// Says so if the run's metric and `numeric` disagree so widely that extraction is the cause. Else empty.
std::string extraction_hint(const Tally& tally);

}  // namespace evalbisect
