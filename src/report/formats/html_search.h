#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// Each stage of a triage's searches as a picture of its launches, over a table of the same. Only `suspects`
// are marked, so that the picture cannot blame what the verdict does not.
std::string search_figures(const Triage& triage, const Strings& suspects, const PageContent& content);

// To the commits and pull requests of `suspects`.
Links suspect_links(const Triage& triage, const Strings& suspects);

}  // namespace evalbisect
