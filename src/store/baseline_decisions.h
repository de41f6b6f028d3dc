#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "store/store.h"

namespace evalbisect {

// What a person decided about the baseline of one series. Each decision is a file of its own under
// baselines/, so stores still merge by copying; the latest one holds.
struct BaselineDecision {
  enum class Kind {
    kPin,     // Exactly these runs.
    kAccept,  // Start afresh from this run.
    kReset    // Choose automatically again.
  };

  std::string series;
  Kind kind = Kind::kReset;
  std::vector<std::string> runs;
  std::string since;  // When the first of them started.
  std::string decided;
};

constexpr auto names(BaselineDecision::Kind /*tag*/) {
  return std::to_array<std::string_view>({"pin", "accept", "reset"});
}

EVALBISECT_FIELDS(BaselineDecision, series, kind, runs, since, decided)

void save_decision(const Store& store, BaselineDecision decision);
struct Decisions {
  std::optional<BaselineDecision> latest;
  bool damaged = false;  // One could not be read, and was set aside with a warning.
};

// A decision follows the runs that it names, which a migration may have moved to another series. `history`
// is the runs of one series.
Decisions read_decisions(const Store& store, const std::string& series, std::span<const Run> history);

}  // namespace evalbisect
