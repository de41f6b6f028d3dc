#pragma once

#include <string>

#include "model/fields.h"
#include "model/outcome.h"

namespace evalbisect {

// One entry of quarantine.yaml: a known failure that does not turn a nightly red.
struct Quarantine {
  std::string cell;  // A filter, as for --cell.
  Outcome outcome = Outcome::kPass;
  std::string message;  // Must occur in the reason or at the end of the log, if given.
  std::string reason, link;
  std::string until;  // The last day on which it holds, in UTC: 2027-01-31.

  bool operator==(const Quarantine&) const = default;
};
EVALBISECT_FIELDS(Quarantine, cell, outcome, message, reason, link, until)

enum class QuarantineState { kHeld, kChanged, kExpired, kPassed, kLapsed };

constexpr auto names(QuarantineState /*tag*/) {
  return std::to_array<std::string_view>({"held", "changed", "expired", "passed", "lapsed"});
}

// What an entry meant for one run.
struct QuarantineRecord : Quarantine {
  QuarantineState state = QuarantineState::kHeld;
  std::string known_run, known_symptom;  // The earlier failure that it was compared with, if any.
};
EVALBISECT_FIELDS(QuarantineRecord, cell, outcome, message, reason, link, until, state, known_run,
                  known_symptom)

}  // namespace evalbisect
