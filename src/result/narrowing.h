#pragma once

#include <optional>
#include <string>
#include <vector>

#include "result/fields.h"
#include "result/outcome.h"

// What `narrow` finds.
namespace evalbisect {

enum class NarrowingVerdict { kFound, kNotReproduced, kGoodEndFails, kInconclusive };

constexpr auto names(NarrowingVerdict /*tag*/) {
  return std::to_array<std::string_view>({"found", "not_reproduced", "good_end_fails", "inconclusive"});
}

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

void fields(auto& field, Is<NarrowingProbe> auto& probe) {
  field("applied", probe.applied);
  field("reading", probe.reading);
  field("run", probe.run);
  field("reason", probe.reason);
}

// The object that `narrow --json` prints.
struct Narrowing {
  NarrowingVerdict verdict = NarrowingVerdict::kInconclusive;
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

  int exit_code() const { return verdict == NarrowingVerdict::kFound ? kExitPass : kExitNoVerdict; }
};

void fields(auto& field, Is<Narrowing> auto& result) {
  field("verdict", result.verdict);
  field("reason", result.reason);
  field("changes", result.changes);
  field("kept", result.kept);
  field("so_far", result.so_far);
  field("fix", result.fix);
  field("interrupted", result.interrupted);
  field("symptom", result.symptom);
  field("recipe", result.recipe);
  field("run", result.run);
  field("repro", result.repro);
  field("launches", result.launches);
  field("questions", result.questions);
  field("resumed_launches", result.resumed_launches);
  field("seconds", result.seconds);
  field("differences", result.differences);
  field("probes", result.probes);
  field("notes", result.notes);
}

}  // namespace evalbisect
