#pragma once

#include <optional>
#include <set>
#include <span>
#include <vector>

#include "model/fingerprint.h"
#include "model/run.h"
#include "search/bisect_types.h"
#include "stats/items.h"

// Runs in the search's terms.
namespace evalbisect {

// A finished run, with its answers as the search takes them.
struct ProbeRun {
  Run run;
  std::vector<SentAnswer> answers;
  std::optional<Fingerprint> fingerprint;
  std::set<std::string> passed;  // Its test cases.

  static ProbeRun load(Run run, ItemRows& rows);  // Throws InputError.
};

// A run at its place on a line.
struct PlacedRun {
  size_t point = 0;
  const ProbeRun* probe = nullptr;
  bool stored = false;  // From before this search.
  std::vector<size_t> reverted;
  size_t machine = 0;
};

std::optional<Symptom> failure_of(const Run& run);

// Whether two failed runs fail alike. Start-up failures must also give much the same error, since a range
// often holds several unrelated ones. One fault can crash in many words, so crashes need not. Test commands
// must have a failing case in common, if they name any.
bool same_failure(const Run& one, const Run& other);

// One observation for each run. A run that is no evidence stands for a point that was given up on.
std::vector<BisectObservation> observe(std::span<const PlacedRun> runs, size_t good_end, size_t bad_end);

// For BisectProblem::drift. The good end's noise sets the one limit for every pair.
std::function<std::optional<double>(size_t, size_t)> drift_between(std::vector<PlacedRun> runs,
                                                                   size_t good_end);

}  // namespace evalbisect
