#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/findings/bisection.h"
#include "model/findings/grouping.h"
#include "model/findings/narrowing.h"
#include "model/run.h"

// What `nightly --bisect` finds.
namespace evalbisect {

// Which of the things that changed since the last pass the failure follows.
enum class FailureCause { kUnknown, kCode, kImage, kRecipe, kEnvironment, kFlaky, kDependency };

constexpr auto names(FailureCause /*tag*/) {
  return std::to_array<std::string_view>(
      {"unknown", "code", "image", "recipe", "environment", "flaky", "dependency"});
}

struct TriagedCell {
  std::string cell, series;
  std::string last_pass;  // The id of its last passing nightly run, if any. A later pass ends this failure.
};
EVALBISECT_FIELDS(TriagedCell, cell, series, last_pass)

struct LastPass {
  std::string run, started;
  std::string tested;                    // Its commit, or else its candidate.
  std::string compare;                   // The shell command that sets it beside the failure.
  std::string then_failed, then_tested;  // The start and commit of the next nightly to fail.
  bool had_known_fault = false;          // It failed too, but without what is new.
};
EVALBISECT_FIELDS(LastPass, run, started, tested, compare, then_failed, then_tested, had_known_fault)

// triage/<id>/triage.json: one failure, on all the cells that have it.
struct Triage {
  Run failure;                     // The first run to show it, on the cell that is searched.
  std::vector<TriagedCell> cells;  // That cell comes first.
  std::string since;               // The commit and image of its last pass, if known.
  std::optional<LastPass> last_pass;
  bool confirmed = false;
  bool finished = false;              // If not, the next nightly goes on with it.
  std::optional<FailureCause> cause;  // Nothing until it has been looked for.
  std::vector<std::string> evidence;  // A sentence for each step, in order.
  std::vector<Difference> outside_changes;
  // Of what moved since the last pass, all that the fault needs: "engine", "image", or a source's name.
  std::vector<std::string> needs;
  bool move_together = false;  // They do not run apart.
  std::optional<BisectResult> bisect;
  std::vector<BisectResult> other_searches;  // For whatever else it needs.
  std::optional<Narrowing> narrow;
  std::string repro;   // A shell command.
  std::string report;  // The Markdown file.

  // Of this call alone, and not stored.
  bool known = false;     // An earlier nightly finished it.
  bool searched = false;  // `bisect` ran.
  std::optional<Grouping> history;
  std::vector<std::string> runs;  // The ids of the night's runs that have this failure.
  std::string minimal_recipe;     // The text of the file that `narrow` names.
};
EVALBISECT_FIELDS(Triage, failure, cells, since, last_pass, confirmed, finished, cause, evidence,
                  outside_changes, needs, move_together, bisect, other_searches, narrow, repro, report)

}  // namespace evalbisect
