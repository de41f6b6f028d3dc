#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// One page that loads nothing: the verdicts, the grid of cells by nights, the searches, and a section for
// each run. Only the grid needs a script.
std::string html_report(PageContent content);

}  // namespace evalbisect
