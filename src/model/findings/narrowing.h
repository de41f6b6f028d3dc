#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/fields.h"
#include "model/findings/bisection.h"
#include "model/outcome.h"

// What `narrow` finds.
namespace evalbisect {

enum class SetReading { kPasses, kFails, kOtherFailure, kInDoubt, kCannotRun };

constexpr auto names(SetReading /*tag*/) {
  return std::to_array<std::string_view>({"passes", "fails", "other_failure", "in_doubt", "cannot_run"});
}

// One set of changes, tried once.
struct NarrowingProbe {
  std::vector<size_t> applied;  // In Narrowing::differences.
  SetReading reading = SetReading::kInDoubt;
  std::string run;  // Empty if it could not be launched.
  std::string reason;
};
EVALBISECT_FIELDS(NarrowingProbe, applied, reading, run, reason)

// The object that `narrow --json` prints.
struct Narrowing {
  SearchVerdict verdict = SearchVerdict::kInconclusive;
  std::string reason;                // "The fault shows only with DCP 2"
  std::vector<std::string> changes;  // Empty unless found.
  std::vector<std::string> kept;  // With one recipe: what the stack does not run without, fault or no fault.
  std::vector<std::string> so_far;  // If it stopped early: the smallest set that had the effect.
  bool fix = false;
  bool interrupted = false;
  std::string symptom;
  std::optional<std::string> recipe;  // The minimal recipe's file.
  std::optional<std::string> run;     // A run of it.
  std::string repro;                  // The shell command that makes that run again.

  size_t launches = 0, questions = 0;  // Of the whole search, earlier calls included.
  size_t resumed_launches = 0;
  double seconds = 0;  // Of this call.

  std::vector<std::string> differences;
  std::vector<NarrowingProbe> probes;
  std::vector<std::string> notes;

  int exit_code() const { return verdict == SearchVerdict::kCulprit ? kExitPass : kExitNoVerdict; }
};
template <Is<Narrowing> T>
void fields(auto& field, T& object) {
  std::string verdict = object.verdict == SearchVerdict::kCulprit ? "found" : name_of(object.verdict);
  field("verdict", verdict);
  if constexpr (!std::is_const_v<T>)
    object.verdict = parse_name<SearchVerdict>(verdict == "found" ? "culprit" : verdict)
                         .value_or(SearchVerdict::kInconclusive);
  EVALBISECT_EACH_FIELD(reason, changes, kept, so_far, fix, interrupted, symptom, recipe, run, repro,
                        launches, questions, resumed_launches, seconds, differences, probes, notes)
}

}  // namespace evalbisect
