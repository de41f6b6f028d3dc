#pragma once

#include <string>
#include <string_view>

#include "report/formats/document.h"

namespace evalbisect {

// Any text, redacted and escaped so that it stays text in an element or a quoted attribute.
std::string html_text(std::string_view text);

// A document as a fragment of HTML. Verdicts in tables are coloured.
std::string html_fragment(const Document& document);

}  // namespace evalbisect
