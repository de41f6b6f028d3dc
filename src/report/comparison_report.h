#pragma once

#include <span>

#include "model/findings/comparison.h"
#include "report/formats/document.h"

namespace evalbisect {

// The before/after table, what differed in what ran, and the flipped questions with both replies. Unless
// `in_full`, only the first few flips are shown, and long replies lose their middle.
Document comparison_document(const Comparison& comparison, bool in_full);
Json comparison_json(const Comparison& comparison);

// The same for two scorings of one run.
Document rescoring_document(const Comparison& comparison, bool in_full);
Json rescoring_json(const Comparison& comparison);

// A row for each difference; nothing if there is none.
Document differences_table(std::span<const Difference> differences);

}  // namespace evalbisect
