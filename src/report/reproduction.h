#pragma once

#include <span>

#include "model/findings/reproduction.h"
#include "report/formats/document.h"

namespace evalbisect {

// "The same symptom came back in 3 of 5 launches (95% interval: 23% to 88%)"
std::string reproduction_headline(const Reproduction& result);

// `answers` are those of the run that is shown.
Document reproduction_report(const Reproduction& result, std::span<const Answer> answers);

// The shown run's object, with the comparison under `repro`.
Json reproduction_json(const Reproduction& result);

}  // namespace evalbisect
