#pragma once

#include <vector>

#include "history/series.h"

namespace evalbisect {

// Divides each series whose scores were measured in several ways, and names the parts by what differs. The
// results must be in order of base.
//
// Not every result tells its settings: a test that crashed, or passed in silence, printed none. It stays with
// the last result before it that does, so that no break is lost between the parts. A passing score of unknown
// settings fits no part, and gets one of its own.
std::vector<TestSeries> split_by_settings(std::vector<TestSeries> all, const TextTable& texts);

}  // namespace evalbisect
