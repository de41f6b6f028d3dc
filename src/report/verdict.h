#pragma once

#include <string>

#include "model/findings/triage.h"
#include "report/formats/document.h"

// A search or a triage has one verdict, and only this file puts it into words. The rest of a report lists
// what was observed, and asks the verdict what may be marked as a suspect, so no two parts can disagree.
namespace evalbisect {

enum class Finding {
  kCulprit,  // A commit, image or release, or several.
  kRange,    // One of some that cannot be told apart.
  kRecipe,
  kGradual,
  kMachine,
  kEnvironment,  // What once passed fails too.
  kFlaky,
  kNotReproduced,
  kUndecided,
};

constexpr auto names(Finding /*tag*/) {
  return std::to_array<std::string_view>({"culprit", "range", "recipe", "gradual", "machine", "environment",
                                          "flaky", "not_reproduced", "undecided"});
}

struct Verdict {
  Finding finding = Finding::kUndecided;
  std::string headline;  // "Culprit: 1a120754e0 Change the KV pool's layout"
  Strings suspects;      // The points that it blames, or has not ruled out yet.

  // A line each. What is not known is empty.
  std::string merge, cell, symptom, since, grounds, needs, cost, report;
  std::string advice;  // Introduces the commands.
  Strings commands;

  bool blames() const { return finding <= Finding::kRecipe; }
};

Verdict search_verdict(const BisectResult& result);
Verdict triage_verdict(const Triage& triage);

// With a nightly's headline above it, this is at most 20 lines, as text or as Markdown.
Document verdict_document(const Verdict& verdict);

// "1a120754e0", or "one of the 3 from 1a120754e0 to 77f0c3b2d1".
std::string suspects_text(const Strings& points);

std::string proof_text(const Proof& proof);

}  // namespace evalbisect
