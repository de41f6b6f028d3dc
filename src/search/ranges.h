#pragma once

#include "search/state.h"

// A range may hold more than one break. It is then cut into ranges that hold one each: between two drops,
// after a break that was mended, and after a culprit whose revert cures nothing.
namespace evalbisect {

struct SearchRange {
  std::size_t good = 0, bad = 0;
  std::vector<std::size_t> without;  // Commits that are reverted in all its launches.

  // From the numbering of the range's own state.
  BisectProbe outward(BisectProbe probe) const;
};

struct RangeSearch {
  SearchRange range;  // The one being searched; once finished, the one behind the verdict.
  BisectState state;
  BisectStatus status;  // Of the whole.
};

// For a break; a fix is searched in mirror image.
RangeSearch search_ranges(const BisectProblem& problem, std::span<const BisectObservation> seen);

}  // namespace evalbisect
