#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"

// What `group` finds. Commits are full hashes.
namespace evalbisect {

enum class HistoryVerdict {
  kHealthy,
  kRegressed,
  kFixed,
  kAlwaysFailing,
  kFlaky,
  kRunnerBound,
  kImageBound,
  kUnclear,
};

constexpr auto names(HistoryVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"healthy", "regressed", "fixed", "always_failing", "flaky", "runner_bound", "image_bound", "unclear"});
}

enum class EvidenceStrength { kWeak, kModerate, kStrong };

constexpr auto names(EvidenceStrength /*tag*/) {
  return std::to_array<std::string_view>({"weak", "moderate", "strong"});
}

struct Suspect {
  std::string commit, subject;
  std::optional<int> pull_request;
  double score = 1;  // Positive; only ratios mean anything.
  std::vector<std::string> reasons;
};
EVALBISECT_FIELDS(Suspect, commit, subject, pull_request, score, reasons)

// A break or a fix, somewhere after the base `before` and no later than the base `after`.
struct HistoryChange {
  std::string kind;  // break, fix, accuracy_drop or accuracy_rise
  std::string before, after;
  std::string earliest, latest;  // The same, widened as far as the noise in the results allows.
  double chance = 1;
};
EVALBISECT_FIELDS(HistoryChange, kind, before, after, earliest, latest, chance)

// One test's results on one base. A history may have a million of these, so the hash is kept elsewhere.
struct BaseTally {
  int position = 0;  // In Grouping::commits.
  int passed = 0, failed = 0;
  int scored = 0;  // Results with an accuracy; without any, the rest is meaningless.
  float lowest = 0, highest = 0, mean = 0;
};

struct TestHistory {
  std::string test, configuration;
  HistoryVerdict verdict = HistoryVerdict::kUnclear;
  std::string reason;
  EvidenceStrength evidence = EvidenceStrength::kWeak;
  std::optional<double> chance;  // That flakiness alone would give the pattern behind the verdict.
  std::optional<std::string> last_good, first_bad, first_fixed;
  std::vector<HistoryChange> changes;  // Oldest first.
  std::vector<Suspect> suspects;       // Likeliest first.
  std::string runner_check, image_check;
  std::string error;                     // Of the first failure after the break.
  std::string passing_job, failing_job;  // Addresses or names of the jobs on either side of it.
  std::vector<std::string> notes;
  std::string next;              // The command to run.
  int unplaced = 0;              // Results whose base is not on the branch.
  std::vector<BaseTally> bases;  // Oldest first.
};

// A commit whose results could not be put in order.
struct UnplacedBase {
  std::string base, why;
  std::string remedy;  // A shell command that fetches what is missing, if there is one.
  int results = 0;
};
EVALBISECT_FIELDS(UnplacedBase, base, why, remedy, results)

struct Grouping {
  std::string branch;
  std::vector<std::string> commits;  // Its first-parent history, oldest first.
  std::vector<TestHistory> tests;    // Those that most need attention first.
  std::vector<UnplacedBase> unplaced;
};

}  // namespace evalbisect
