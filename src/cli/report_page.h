#pragma once

#include <string>

#include "cli/page_logs.h"
#include "report/formats/page_content.h"
#include "store/store.h"

namespace evalbisect {

// The HTML report of the runs, triages and words in `content`, with each cell's history and replies from the
// store. What cannot be read is left out, with a warning. `stored` are the store's runs, if the caller has
// read them; else empty.
std::string html_from_store(const Store& store, PageContent content, std::span<const Run> stored,
                            PageLogs logs = {});

// The page of one search.
std::string html_of_search(const Store& store, const BisectResult& result, PageLogs logs);

}  // namespace evalbisect
