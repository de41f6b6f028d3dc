#pragma once

#include <array>
#include <string_view>

namespace evalbisect {

// Every JSON object that evalbisect prints or stores has this as `schema`.
inline constexpr int kSchema = 1;

enum class Outcome {
  kPass,
  // The thing under test is at fault.
  kAccuracyRegression,
  kRequestErrors,
  kStartupFailed,
  kCrashed,
  kHung,
  kNoTransfer,
  kCheckFailed,
  // No verdict.
  kBuildFailed,
  kInfrastructure,
  kInconclusive,
  kInterrupted,
};

constexpr auto names(Outcome /*tag*/) {
  return std::to_array<std::string_view>({"pass", "accuracy_regression", "request_errors", "startup_failed",
                                          "crashed", "hung", "no_transfer", "check_failed", "build_failed",
                                          "infrastructure", "inconclusive", "interrupted"});
}

inline constexpr int kExitPass = 0;
inline constexpr int kExitFault = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitNoVerdict = 125;  // `git bisect run` skips the commit.
inline constexpr int kExitAbortGitBisect = 128;
inline constexpr int kExitSignalBase = 128;

constexpr bool is_fault(Outcome outcome) {
  return outcome > Outcome::kPass && outcome < Outcome::kBuildFailed;
}

// An interrupted command exits with kExitSignalBase plus the signal instead.
constexpr int exit_code(Outcome outcome) {
  return outcome == Outcome::kPass ? kExitPass : is_fault(outcome) ? kExitFault : kExitNoVerdict;
}

}  // namespace evalbisect
