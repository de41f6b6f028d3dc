#pragma once

#include <span>
#include <string>

#include "report/formats/document.h"
#include "store/store.h"

namespace evalbisect {

// The HTML report, with each cell's history and replies from the store. What cannot be read is left out, with
// a warning.
std::string html_from_store(const Store& store, std::span<const Run> runs, const Document& more = {});

}  // namespace evalbisect
