#pragma once

#include <string>

#include "report/formats/page_content.h"

namespace evalbisect {

// One of `content.cells` in full, folded unless it needs a look: its run, charts, changes and replies. Its id
// is cell_anchor(number).
std::string cell_section(const PageContent& content, size_t number);

inline std::string cell_anchor(size_t number) { return "cell-" + std::to_string(number); }

}  // namespace evalbisect
