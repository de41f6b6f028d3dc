#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "model/findings/comparison.h"
#include "model/findings/triage.h"
#include "report/formats/document.h"
#include "report/formats/html_links.h"
#include "report/replies.h"

// What the HTML page is made from. It points to runs that its maker keeps.
namespace evalbisect {

// One reported run and what came before it.
struct CellHistory {
  const Run* run = nullptr;
  std::vector<const Run*> earlier;  // Of its cell, hardware and branch, oldest first.
  std::string flaky;                // Why, if it is.

  const Run* last_pass() const {
    const auto found = std::find_if(earlier.rbegin(), earlier.rend(),
                                    [](const Run* other) { return other->exit_code() == kExitPass; });
    return found == earlier.rend() ? nullptr : *found;
  }
};

// What is read from a run's folder.
struct CellEvidence {
  std::string earlier;  // The run that it is set beside, in words: "the baseline". Empty if there is none.
  std::string earlier_id;
  std::vector<Difference> differences;  // From that run.
  std::vector<LostReply> replies;
};

struct PageContent {
  std::span<const Run> runs;
  std::vector<CellHistory> cells;            // One for each of `runs`.
  std::span<const Triage> triages;           // Of `runs`.
  Strings warnings;                          // Of the report as a whole.
  Document more;                             // Follows the verdict.
  std::map<std::string, const Run*> stored;  // By id.
  std::map<std::string, std::string>
      findings;  // By the id of a failed run of any night: its triage's headline.

  // Asked about one run at a time, so that the replies of a large matrix are never in memory at once.
  std::function<CellEvidence(const CellHistory&)> evidence_for;
  std::function<Links(const Run&)> logs_of;
};

}  // namespace evalbisect
