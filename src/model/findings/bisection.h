#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"
#include "model/findings/comparison.h"
#include "model/outcome.h"

// What `bisect` finds. A point is whatever is searched: a commit's full hash, or a line of --candidates.
namespace evalbisect {

enum class SearchVerdict { kCulprit, kRange, kNotReproduced, kGoodEndFails, kInconclusive, kGradual };

constexpr auto names(SearchVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"culprit", "range", "not_reproduced", "good_end_fails", "inconclusive", "gradual"});
}

// What a run is taken to show.
enum class Reading { kGood, kBad, kUntestable, kNoEvidence };

constexpr auto names(Reading /*tag*/) {
  return std::to_array<std::string_view>({"good", "bad", "untestable", "no_evidence"});
}

// What the bad end does with the culprit reverted.
enum class RevertTest { kNotTried, kDoesNotApply, kCures, kDoesNotCure };

constexpr auto names(RevertTest /*tag*/) {
  return std::to_array<std::string_view>({"not_tried", "does_not_apply", "cures", "does_not_cure"});
}

// What was shown of a culprit and its parent by launching them in this search.
struct Proof {
  bool clean_builds = false;  // Both were built from nothing, or need no build.
  bool same_machine = false, both_orders = false;
  RevertTest revert = RevertTest::kNotTried;
  bool explains_drop = false;  // Nothing else in the range adds to the bad end's fault, as far as was seen.
};

EVALBISECT_FIELDS(Proof, clean_builds, same_machine, both_orders, revert, explains_drop)

// One of the points that broke the bad end.
struct Cause {
  std::string culprit, subject;
  std::vector<std::string> candidates;  // More than one if the points between them are untestable.
  std::optional<double> drop, share;    // In accuracy; and that over the bad end's.
  double confidence = 0;
  Proof proof;
};

EVALBISECT_FIELDS(Cause, culprit, subject, candidates, drop, share, confidence, proof)

struct CurvePoint {
  std::string point;
  size_t position = 0;  // From the good end.
  double accuracy = 0;
};

EVALBISECT_FIELDS(CurvePoint, point, position, accuracy)

struct RunEvidence {
  std::string run;
  Reading reading = Reading::kNoEvidence;
  Outcome outcome = Outcome::kPass;
  std::string reason;
  int answered = 0, correct = 0;
  bool stored = false;  // From before this search.
  bool clean_build = false;
  std::vector<std::string> reverted;
  std::string machine;
  std::optional<double> distance, limit;  // Of its fingerprint from the good end's, and where noise ends.
};
EVALBISECT_FIELDS(RunEvidence, run, reading, outcome, reason, answered, correct, stored, clean_build,
                  reverted, machine, distance, limit)

struct PointEvidence {
  std::string point;
  std::string subject;
  double probability = 0;  // That it is the culprit.
  std::vector<RunEvidence> runs;
  int ci_passed = 0, ci_failed = 0;  // Imported results.
  size_t position = 0;               // In its stage, from the oldest point.
};
EVALBISECT_FIELDS(PointEvidence, point, subject, probability, runs, ci_passed, ci_failed, position)

// One ordered list that was searched. A merge, or the commits between two candidates, is a further one.
struct SearchStage {
  std::string over;  // commits, candidates, pairs, packages or releases
  std::string good, bad;
  size_t size = 0;  // The number of points that could be the answer.
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;
  std::vector<PointEvidence> evidence;  // Oldest first: the suspects, and every point with a result.
  std::string source;                   // The dependency that they are of, if any.
};
EVALBISECT_FIELDS(SearchStage, over, good, bad, size, verdict, reason, evidence, source)

// Where the fault lies in one of the engine's dependencies.
struct Dependency {
  std::string name, repo;
  std::optional<std::string> culprit;  // A commit of `repo`.
  std::string subject;
  std::string version;                  // Of a package: the first release that has the fault.
  std::vector<std::string> candidates;  // What may be the culprit, oldest first.
  double confidence = 0;
  std::optional<Proof> proof;
  bool moves_with_engine = false;  // Neither runs with the other's old commit.
};
EVALBISECT_FIELDS(Dependency, name, repo, culprit, subject, version, candidates, confidence, proof,
                  moves_with_engine)

// One question's replies on the two sides of the change.
struct ReplyPair {
  std::string question, gold, before, after;
};
EVALBISECT_FIELDS(ReplyPair, question, gold, before, after)

// The fault, as the bad end defines it.
struct SearchSymptom {
  std::string kind;            // accuracy, startup_failure, request_errors, crash, hang, no_transfer or drift
  std::string error;           // For a failure, in the words of a run that showed it.
  std::optional<double> drop;  // In accuracy, when it strikes.
  std::optional<double> smallest_drop;  // The least that the search could have seen.
  size_t onset = 0;                     // Answers that come before it.
  bool steered = false;                 // Fingerprints helped to find the suspects.
  bool intermittent = false;
  size_t showed = 0, exposed = 0;  // Of the runs that have the fault, how many showed it.
  std::optional<double> rate;      // Their ratio.
};
EVALBISECT_FIELDS(SearchSymptom, kind, error, drop, smallest_drop, onset, steered, intermittent, showed,
                  exposed, rate)

// The object that `bisect --json` prints.
struct BisectResult {
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;
  std::optional<std::string> culprit;  // With `fix`, the point that mended it.
  std::string subject;                 // The culprit's.
  std::string merge;  // The hash and subject of the merge that brought it to the line searched.
  std::vector<std::string> candidates;  // Oldest first: what may still be the culprit. None if nothing is.
  double confidence = 0;
  bool fix = false;
  bool interrupted = false;
  bool cut_short = false;  // Time ran out, so a further call may go deeper.
  SearchSymptom symptom;
  std::optional<Proof> proof;
  std::string source;  // The dependency that was asked for, if not the engine.
  std::optional<Dependency> dependency;
  std::vector<Difference>
      packages;               // Where an image is the culprit: how its packages differ from the one before.
  std::vector<Cause> causes;  // Oldest first. `culprit` is the one with the largest drop.
  std::optional<double> unexplained;        // The part of the drop in accuracy that they leave.
  std::vector<CurvePoint> curve;            // For `gradual`.
  std::optional<std::string> sick_machine;  // It shows the symptom on any commit.
  std::vector<std::string> missing_inputs;  // Files of the culprit that `build.inputs` should name.

  // The cost of the whole search, earlier calls included.
  size_t launches = 0, questions = 0, builds = 0;
  size_t resumed_launches = 0;  // Those that earlier calls made.
  double seconds = 0;           // Of this call.

  std::string cell;
  std::vector<SearchStage> stages;
  std::optional<std::string> good_run, bad_run;  // The runs nearest to the change, on either side.
  std::vector<ReplyPair> samples;
  std::optional<std::string> last_passing_run;  // For good_end_fails: what `outside_changes` starts from.
  std::vector<Difference> outside_changes;
  std::optional<std::string> reproduce, revert;  // Shell commands.
  std::optional<std::string> next;               // One for when nothing is blamed.
  std::vector<std::string> notes;

  int exit_code() const { return verdict <= SearchVerdict::kRange ? kExitPass : kExitNoVerdict; }
};
EVALBISECT_FIELDS(BisectResult, verdict, reason, culprit, subject, merge, candidates, confidence, fix,
                  interrupted, cut_short, symptom, proof, source, dependency, packages, causes, unexplained,
                  curve, sick_machine, missing_inputs, launches, questions, builds, resumed_launches, seconds,
                  cell, stages, good_run, bad_run, samples, last_passing_run, outside_changes, reproduce,
                  revert, next, notes)

// The object that `bisect --dry-run --json` prints. It supposes a clear and steady fault.
struct BisectForecast {
  std::string over;  // commits or candidates
  std::string good, bad;
  bool fix = false;
  std::vector<PointEvidence> range;  // Every point that could be the answer, oldest first.
  size_t distinct_builds = 0;        // In the range, ends included.
  size_t stored_runs = 0, ci_results = 0, finished_launches = 0;
  size_t launches = 0, builds = 0;  // Still to make.
  std::optional<double> seconds;    // Null while no run of this recipe has been timed.
  std::vector<std::string> notes;
};

void fields(auto& field, Is<BisectForecast> auto& object) {
  EVALBISECT_EACH_FIELD(over, good, bad, fix, range, distinct_builds, stored_runs, ci_results,
                        finished_launches)
  field("expected_launches", object.launches);
  field("expected_builds", object.builds);
  field("expected_seconds", object.seconds);
  field("notes", object.notes);
}

}  // namespace evalbisect
