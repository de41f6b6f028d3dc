#pragma once

// What a bisection is given and what it gives back. Commits are numbered from 0, the older end, to `commits`,
// the newer; the answer is one of 1..commits. To find a break the older end is the good one, to find a fix
// the bad one.

#include <cstddef>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/findings/bisection.h"
#include "stats/answers.h"
#include "stats/posterior.h"

namespace evalbisect {

// What sets the bad end apart. `drift` is a fingerprint far from the good end's.
enum class Symptom { accuracy, startup_failure, request_errors, crash, hang, drift };

struct BisectProblem {
  std::size_t commits = 1;    // The number of candidates, at least 1.
  std::size_t questions = 0;  // In a full evaluation. With 0, only failures and drift can be searched for.
  bool find_fix = false;

  double confidence = 0.99;  // To name a commit. Below 0.95, one launch each of it and its parent will do.
  std::size_t launch_budget = 150;  // Then the verdict is inconclusive, with the best range so far.

  std::optional<Symptom> symptom;  // Normally left for the bad end to define.
  std::optional<double> floor;     // A good end clearly below it fails.
  std::optional<double> tau;       // A configured launch noise.

  // By commit, entry 0 unused: how suspect each is, on any scale. Empty means all alike. A quarter of the
  // prior is spread evenly whatever this says, so no commit is ruled out.
  std::vector<double> suspicion;
  // Imported CI results for the same test, on commits 0..commits.
  std::vector<PastResult> history;

  // The distance between the fingerprints of two observations, given by their indices, divided by the noise
  // limit: above 1 is drift. Empty if either has none. Leave it unset to search without fingerprints.
  std::function<std::optional<double>(std::size_t, std::size_t)> drift;
  // Lets drift be the symptom where the ends' accuracies do not clearly differ. Otherwise it only steers.
  bool drift_is_failure = false;

  std::size_t machines = 1;  // They are numbered from 0.
  bool builds = false;       // Launches may reuse builds, unless they are asked to be clean.

  // Whether a commit can be reverted at a later one. Unset if no revert can be launched.
  std::function<bool(std::size_t commit, std::size_t at)> can_revert;
  // The first later commit that may have undone one: it reverts it, or rewrites its lines.
  std::function<std::optional<std::size_t>(std::size_t commit)> undone_at;
};

// One finished attempt at a commit. Infrastructure faults are not observations: retry them.
struct BisectObservation {
  std::size_t commit = 0;
  bool untestable = false;          // There was nothing to launch: no build, no image.
  std::optional<Symptom> failure;   // startup_failure, request_errors, crash or hang.
  std::vector<SentAnswer> answers;  // In send order, up to the stop or the failure; omit the unanswered.
  // A run from before this search, with the same evaluation. It is evidence but not a launch. Those given for
  // the good end must be healthy runs: they are what it should score, and join its baseline if it does.
  bool stored = false;

  bool clean = false;  // As its probe was.
  std::vector<std::size_t> reverted;
  std::size_t machine = 0;  // Where it really ran.
};

enum class ProbePurpose { bad_end, good_end, search, fingerprint, confirm, measure };

struct BisectProbe {
  std::size_t commit = 0;
  std::size_t questions = 0;  // The most to send. With 0: start the stack, take its fingerprint, and stop.
  ProbePurpose purpose = ProbePurpose::search;
  bool clean = false;  // Its build must owe nothing to other commits, or to the time before this search.
  std::vector<std::size_t> reverted;  // Commits to take out of it.
  std::optional<std::size_t> machine;
};

struct BisectCause {
  std::size_t first = 0, last = 0;
  double drop = 0;  // In accuracy, as measured. 0 for another symptom.
  double confidence = 0;
  Proof proof;
  std::vector<std::size_t> reverted;  // What was taken out of every launch that it rests on.
  std::size_t shown_at = 0;           // Where its revert was tried.
};

// Meaningful at any moment. A caller that stops early, out of time say, reports it as it stands.
struct BisectStatus {
  bool finished = false;
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;  // One line, once finished.

  // The suspects, inclusive: one commit for `culprit`, those that no testable commit separates for `range`,
  // and until then the shortest stretch that is as likely as was asked for, supposing that there is a
  // culprit.
  std::size_t first = 1;
  std::size_t last = 1;
  double confidence = 0;            // Of the verdict; while inconclusive, that the suspects hold the culprit.
  std::vector<double> probability;  // By commit, entry 0 unused: that it is the culprit.

  Symptom symptom = Symptom::accuracy;  // The evidence that the verdict rests on.
  bool steered = false;                 // Fingerprints helped to find the suspects.
  double drop = 0;                      // In accuracy, when the fault strikes; an estimate.
  double smallest_drop = 0;             // What `not_reproduced` rules out; 0 if accuracy could show nothing.
  std::size_t onset = 0;                // Answers that come before the symptom does.

  bool intermittent = false;
  std::size_t showed = 0;  // Of the `exposed` runs of commits that have the fault, those that showed it.
  std::size_t exposed = 0;

  std::optional<std::size_t> provisional;  // What plain bisection would name by now.
  std::vector<BisectCause> causes;         // Oldest first; those found so far.
  double total_drop = 0;                   // From the good end to the bad one, as measured.
  double unexplained = 0;               // The part of that which is known to lie elsewhere than in `causes`.
  std::map<std::size_t, double> curve;  // Accuracy by commit.
  std::optional<std::size_t> sick_machine;
  std::optional<std::size_t>
      caches_misled_at;  // Clean builds there contradict reused ones, which were set aside.
  std::vector<std::pair<std::size_t, std::size_t>>
      mended;  // An earlier break, and a commit that is good again.

  std::vector<Reading> readings;  // By observation.
  std::size_t launches = 0;
  std::size_t questions = 0;
  double launches_left = 0;  // An estimate. Until both ends are in, it supposes a clear and steady fault.
};

}  // namespace evalbisect
