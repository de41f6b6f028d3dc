#pragma once

#include "model/findings/bisection.h"
#include "report/formats/document.h"

namespace evalbisect {

// The verdict in one line: "Culprit: 1a120754e0 Change the KV pool's layout".
std::string bisection_headline(const BisectResult& result);

Document bisection_report(const BisectResult& result);
Document forecast_report(const BisectForecast& forecast);

}  // namespace evalbisect
