#pragma once

#include "model/findings/comparison.h"

// What `check` finds.
namespace evalbisect {

enum class CheckVerdict { kPass, kSameFingerprint, kFixed, kAlreadyFails, kRegression, kNoVerdict };

constexpr auto names(CheckVerdict /*tag*/) {
  return std::to_array<std::string_view>(
      {"pass", "same_fingerprint", "fixed", "already_fails", "regression", "no_verdict"});
}

struct CheckedCell {
  std::string cell;
  CheckVerdict verdict = CheckVerdict::kNoVerdict;
  std::string reason;
  std::optional<Run> base;  // The latest of the runs that stand for the merge base.
  Run head;
  bool base_from_store = false;
  size_t base_behind = 0;  // By how many commits those runs lie before the merge base.
  std::vector<Difference> differences;
  std::string reproduce;  // A shell command.

  int exit_code() const {
    return verdict == CheckVerdict::kRegression  ? kExitFault
           : verdict == CheckVerdict::kNoVerdict ? kExitNoVerdict
                                                 : kExitPass;
  }
};
EVALBISECT_FIELDS(CheckedCell, cell, verdict, reason, base, head, base_from_store, base_behind, differences,
                  reproduce)

// The object that `check --json` prints.
struct CheckResult {
  std::string merge_base, head;
  bool has_edits = false;  // The head is a working tree that differs from its commit.
  std::vector<CheckedCell> cells;
  std::vector<std::string> left_out;  // By --affected.
  int launches = 0;
};
EVALBISECT_FIELDS(CheckResult, merge_base, head, has_edits, cells, left_out, launches)

}  // namespace evalbisect
