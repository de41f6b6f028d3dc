#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/comparison.h"
#include "result/fields.h"
#include "result/outcome.h"

// What `bisect` finds. A point is whatever is searched: a commit's full hash, or a line of --candidates.
namespace evalbisect {

enum class SearchVerdict { kCulprit, kRange, kNotReproduced, kGoodEndFails, kInconclusive };

constexpr auto names(SearchVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"culprit", "range", "not_reproduced", "good_end_fails", "inconclusive"});
}

// What a run is taken to show.
enum class Reading { kGood, kBad, kUntestable, kNoEvidence };

constexpr auto names(Reading /*tag*/) {
  return std::to_array<std::string_view>({"good", "bad", "untestable", "no_evidence"});
}

struct RunEvidence {
  std::string run;
  Reading reading = Reading::kNoEvidence;
  Outcome outcome = Outcome::kPass;
  std::string reason;
  int answered = 0, correct = 0;
  bool stored = false;  // From before this search.
};

void fields(auto& field, Is<RunEvidence> auto& run) {
  field("run", run.run);
  field("reading", run.reading);
  field("outcome", run.outcome);
  field("reason", run.reason);
  field("answered", run.answered);
  field("correct", run.correct);
  field("stored", run.stored);
}

struct PointEvidence {
  std::string point;
  std::string subject;
  double probability = 0;  // That it is the culprit.
  std::vector<RunEvidence> runs;
  int ci_passed = 0, ci_failed = 0;  // Imported results.
};

void fields(auto& field, Is<PointEvidence> auto& point) {
  field("point", point.point);
  field("subject", point.subject);
  field("probability", point.probability);
  field("runs", point.runs);
  field("ci_passed", point.ci_passed);
  field("ci_failed", point.ci_failed);
}

// One ordered list that was searched. A merge, or the commits between two candidates, is a further one.
struct SearchStage {
  std::string over;  // commits or candidates
  std::string good, bad;
  size_t size = 0;  // The number of points that could be the answer.
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;
  std::vector<PointEvidence> evidence;  // Oldest first: the suspects, and every point with a result.
};

void fields(auto& field, Is<SearchStage> auto& stage) {
  field("over", stage.over);
  field("good", stage.good);
  field("bad", stage.bad);
  field("size", stage.size);
  field("verdict", stage.verdict);
  field("reason", stage.reason);
  field("evidence", stage.evidence);
}

// One question's replies on the two sides of the change.
struct ReplyPair {
  std::string question, gold, before, after;
};

void fields(auto& field, Is<ReplyPair> auto& pair) {
  field("question", pair.question);
  field("gold", pair.gold);
  field("before", pair.before);
  field("after", pair.after);
}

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

void fields(auto& field, Is<SearchSymptom> auto& symptom) {
  field("kind", symptom.kind);
  field("error", symptom.error);
  field("drop", symptom.drop);
  field("smallest_drop", symptom.smallest_drop);
  field("onset", symptom.onset);
  field("steered", symptom.steered);
  field("intermittent", symptom.intermittent);
  field("showed", symptom.showed);
  field("exposed", symptom.exposed);
  field("rate", symptom.rate);
}

// The object that `bisect --json` prints.
struct BisectResult {
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;
  std::optional<std::string> culprit;   // With `fix`, the point that mended it.
  std::string subject;                  // The culprit's.
  std::vector<std::string> candidates;  // Oldest first: what may still be the culprit. None if nothing is.
  double confidence = 0;
  bool fix = false;
  bool interrupted = false;
  SearchSymptom symptom;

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
  std::vector<std::string> notes;

  int exit_code() const { return verdict <= SearchVerdict::kRange ? kExitPass : kExitNoVerdict; }
};

void fields(auto& field, Is<BisectResult> auto& result) {
  field("verdict", result.verdict);
  field("reason", result.reason);
  field("culprit", result.culprit);
  field("subject", result.subject);
  field("candidates", result.candidates);
  field("confidence", result.confidence);
  field("fix", result.fix);
  field("interrupted", result.interrupted);
  field("symptom", result.symptom);
  field("launches", result.launches);
  field("questions", result.questions);
  field("builds", result.builds);
  field("resumed_launches", result.resumed_launches);
  field("seconds", result.seconds);
  field("cell", result.cell);
  field("stages", result.stages);
  field("good_run", result.good_run);
  field("bad_run", result.bad_run);
  field("samples", result.samples);
  field("last_passing_run", result.last_passing_run);
  field("outside_changes", result.outside_changes);
  field("reproduce", result.reproduce);
  field("revert", result.revert);
  field("notes", result.notes);
}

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

void fields(auto& field, Is<BisectForecast> auto& forecast) {
  field("over", forecast.over);
  field("good", forecast.good);
  field("bad", forecast.bad);
  field("fix", forecast.fix);
  field("range", forecast.range);
  field("distinct_builds", forecast.distinct_builds);
  field("stored_runs", forecast.stored_runs);
  field("ci_results", forecast.ci_results);
  field("finished_launches", forecast.finished_launches);
  field("expected_launches", forecast.launches);
  field("expected_builds", forecast.builds);
  field("expected_seconds", forecast.seconds);
  field("notes", forecast.notes);
}

}  // namespace evalbisect
