#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// The searches for one fault.
struct Searches {
  std::vector<const BisectResult*> results;
  RunLinks links;
  Strings
      suspects;  // The verdict's. Only these are marked, so a picture cannot blame what the verdict does not.
};

// Each stage as a picture of its launches, over a table of the same.
std::string search_figures(const Searches& searches, const PageContent& content);

// To the commits and pull requests of the suspects.
Links suspect_links(const Searches& searches);

}  // namespace evalbisect
