#pragma once

#include "model/findings/bisection.h"
#include "report/formats/document.h"
#include "report/verdict.h"

namespace evalbisect {

// What a search saw, with no conclusion of its own.
Document search_evidence(const BisectResult& result, const Verdict& verdict);

// The verdict, then the evidence.
Document bisection_report(const BisectResult& result);

Document forecast_report(const BisectForecast& forecast);

}  // namespace evalbisect
