#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// One page that loads nothing: the verdicts, the grid of cells by nights, the searches, and a section for
// each run. Only the grid needs a script.
std::string html_report(PageContent content);

// The same for one search. Of `content`, it takes the stored runs and their logs.
std::string html_search_report(const BisectResult& result, const RunLinks& links, const PageContent& content);

}  // namespace evalbisect
