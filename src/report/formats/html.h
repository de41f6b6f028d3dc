#pragma once

#include <span>
#include <string>
#include <string_view>

#include "model/run.h"
#include "report/formats/document.h"

namespace evalbisect {

// Any text, redacted and escaped so that it stays text in an element or a quoted attribute.
std::string html_text(std::string_view text);

// A document as a fragment of HTML. Verdicts in tables are coloured.
std::string html_fragment(const Document& document);
std::string html_fragment(std::span<const Document::Block> blocks);

// `body` is HTML; the title and the key to its marks are text.
std::string html_figure(const std::string& title, const std::string& key, const std::string& body);

// The class in report.css for a verdict: pass, warn, fail, or held for a quarantined failure.
const char* tone_of(int exit_code);
const char* tone_of(const Run& run);

}  // namespace evalbisect
