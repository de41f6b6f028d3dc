#pragma once

#include <functional>
#include <string_view>

#include "model/findings/grouping.h"
#include "report/formats/document.h"

namespace evalbisect {

// A line for each test, and the evidence for those that need attention. With `in_full`, for every test.
Document grouping_document(const Grouping& grouping, bool in_full);

// One test's table alone, with no finding.
Document results_by_base(const TestHistory& test, const Strings& commits);

// The JSON object, without secrets. It is handed over in pieces: as a Json value, a million bases would take
// more memory than all else together.
void write_grouping_json(const Grouping& grouping, const std::function<void(std::string_view)>& write);

std::string why_with_remedy(const UnplacedBase& base);

}  // namespace evalbisect
