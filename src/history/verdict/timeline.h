#pragma once

#include <span>
#include <vector>

#include "history/series.h"
#include "stats/rate_steps.h"

namespace evalbisect {

// A placed result as good or bad: by its verdict, or by its score when looking for a step in accuracy.
struct Mark {
  const TestRecord* result;
  bool good;
};

using MarkedResults = std::vector<Mark>;  // Oldest base first.

PassCounts count_marks(std::span<const Mark> marks);

// Marks counted by base, and the steps in them.
struct Timeline {
  explicit Timeline(MarkedResults all);

  std::span<const Mark> between(size_t from, size_t to) const;  // The marks of the bases [from, to).
  int position(size_t base) const { return marks[starts[base]].result->position; }

  MarkedResults marks;
  std::vector<size_t> starts;      // Of each base in `marks`, and then the end.
  std::vector<PassCounts> counts;  // A pull request that repeats its result on a base counts once.
  std::vector<RateStep> steps;
};

struct OwnFault {
  TextId pull_request;
  int failures;
};

// Removes the failures that are a pull request's own: it never both passed and failed on the same code, other
// jobs passed around each of its failures, and it failed twice or is the only one that failed.
std::vector<OwnFault> remove_own_faults(MarkedResults& marks);

}  // namespace evalbisect
