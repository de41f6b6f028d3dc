#pragma once

#include <optional>
#include <span>
#include <vector>

#include "search/bisect_types.h"
#include "workflow/bisect/ledger.h"

// Runs in the search's terms.
namespace evalbisect {

struct PlacedRun {
  size_t point = 0;
  const MarkedRun* marked = nullptr;
  bool stored = false;  // From before this search.
};

// False for a run that says nothing of what it ran: an infrastructure fault, or an interruption.
bool is_evidence(const Run& run);

std::optional<Symptom> failure_of(const Run& run);

// Whether two failed runs fail alike. Start-up failures must also give much the same error, since a range
// often holds several unrelated ones. One fault can crash in many words, so crashes need not.
bool same_failure(const Run& one, const Run& other);

// One observation for each run. A run that is no evidence stands for a point that was given up on.
std::vector<BisectObservation> observe(std::span<const PlacedRun> runs, size_t bad_end);

// For BisectProblem::drift. The good end's noise sets the one limit for every pair.
std::function<std::optional<double>(size_t, size_t)> drift_between(std::vector<PlacedRun> runs,
                                                                   size_t good_end);

}  // namespace evalbisect
