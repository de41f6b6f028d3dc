#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// The grid of cells by nights: its controls, and its data as JSON for grid.js to draw. Rows are in the order
// of `content.cells`.
std::string grid_section(const PageContent& content);

}  // namespace evalbisect
