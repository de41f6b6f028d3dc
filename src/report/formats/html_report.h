#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "model/findings/comparison.h"
#include "report/formats/document.h"
#include "report/replies.h"

namespace evalbisect {

// What the page shows of a cell besides its run.
struct CellEvidence {
  std::vector<Run> history;  // Oldest first, ending with the run itself.
  std::string earlier;  // The run that it is set beside, in words: "the baseline". Empty if there is none.
  std::string earlier_id;
  std::vector<Difference> differences;  // From that run.
  std::vector<LostReply> replies;
};

// One page that loads nothing and runs no script: the summary, `more`, and a section for each run.
// `evidence_for` is asked about one run at a time, so that a large matrix is never in memory at once.
std::string html_report(std::span<const Run> runs, const Document& more,
                        const std::function<CellEvidence(const Run&)>& evidence_for);

}  // namespace evalbisect
