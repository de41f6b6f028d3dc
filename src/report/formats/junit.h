#pragma once

#include <span>
#include <string>

#include "model/run.h"

namespace evalbisect {

// JUnit XML with a suite for each recipe and a case for each run. A fault is a `failure`, no verdict is an
// `error`, and a cell that was never reached is `skipped`.
std::string junit_xml(std::span<const Run> runs);

}  // namespace evalbisect
