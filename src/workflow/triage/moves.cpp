#include "workflow/triage/moves.h"

#include <numeric>

#include "search/narrow.h"

namespace evalbisect {

Strings moved_sources(const Run& pass, const Run& failure) {
  Strings names;
  for (const auto& [name, source] : failure.sources) {
    const std::string before = pass.revision_of(name);
    if (!source.follows_engine && !before.empty() && before != source.revision) names.push_back(name);
  }
  return names;
}

Needed find_needed(const Strings& moved, const std::function<SetReading(const Strings&)>& launch) {
  constexpr size_t kWeight = 4;  // So many votes that no set is asked for twice.
  const auto names_of = [&](const ChangeSet& set) {
    Strings names;
    for (const size_t index : set) names.push_back(moved[index]);
    return names;
  };
  ChangeSet all(moved.size());
  std::iota(all.begin(), all.end(), size_t{0});
  std::vector<NarrowObservation> seen(kWeight, {all, SetReading::kFails});
  seen.insert(seen.end(), kWeight, {{}, SetReading::kPasses});
  for (;;) {
    const NarrowStep step = next_narrow_step({.changes = moved.size(), .launch_budget = 100 * kWeight}, seen);
    if (step.probe) {
      seen.insert(seen.end(), kWeight, {*step.probe, launch(names_of(*step.probe))});
      continue;
    }
    const auto parts_them = [&](const NarrowObservation& one) {
      return one.result == SetReading::kPasses && !one.applied.empty() &&
             std::ranges::find_first_of(one.applied, step.changes) != one.applied.end();
    };
    return {names_of(step.changes), step.changes.size() > 1 && std::ranges::none_of(seen, parts_them)};
  }
}

}  // namespace evalbisect
