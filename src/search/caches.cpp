#include "search/caches.h"

#include <algorithm>

namespace evalbisect {
namespace {

// What the clean builds say, or what the others do.
struct BuildStory {
  std::map<std::size_t, int> passed, showed;  // By commit.

  bool is_steady() const {
    return passed.empty() || showed.empty() || passed.rbegin()->first < showed.begin()->first;
  }
};

}  // namespace

std::optional<CacheDoubt> doubt_about_caches(std::span<const SearchAttempt> attempts,
                                             const BisectState& state) {
  constexpr int kLaunchesToSettle = 3;
  BuildStory clean;
  BuildStory reused;
  for (const SearchAttempt& attempt : attempts) {
    const Reading reading = state.status.readings[attempt.index];
    if (attempt.commit > state.commits || (reading != Reading::kGood && reading != Reading::kBad)) continue;
    BuildStory& story = attempt.seen->clean ? clean : reused;
    ++(reading == Reading::kGood ? story.passed : story.showed)[attempt.commit];
  }
  // A small drop is misread now and then, whatever the build.
  if (const auto& reference = state.evidence.reference;
      reference && !reference->model.prior().empty() && !clean.passed.empty() && !clean.showed.empty() &&
      reference->model.mean_drop(state.posterior.effects()) < 3 * reference->model.deviation())
    return std::nullopt;
  if (!clean.is_steady()) return std::nullopt;
  std::optional<CacheDoubt> doubt;
  for (const Reading misleading : {Reading::kGood, Reading::kBad}) {
    const bool hid_it = misleading == Reading::kGood;
    for (const auto& [commit, launches] : hid_it ? clean.showed : clean.passed) {
      const auto& others = hid_it ? reused.passed : reused.showed;
      if (others.empty() || (hid_it ? others.rbegin()->first < commit : others.begin()->first > commit))
        continue;
      if (launches >= kLaunchesToSettle) return CacheDoubt{commit, misleading, true};
      if (!doubt && reused.is_steady()) doubt = {commit, misleading};
    }
  }
  return doubt;
}

std::vector<BisectObservation> without_cached_results(std::span<const BisectObservation> seen,
                                                      const BisectState& state, const CacheDoubt& doubt) {
  std::vector<BisectObservation> trusted(seen.begin(), seen.end());
  for (auto reading = state.status.readings.begin(); BisectObservation & one : trusted) {
    const bool misleads = *reading++ == doubt.misleading && !one.clean;
    if (misleads && one.commit == 0 && doubt.misleading == Reading::kGood) {
      one.stored = true;
    } else if (misleads || (one.stored && one.commit > 0)) {
      one = {.commit = one.commit, .untestable = true, .stored = true};
    }
  }
  return trusted;
}

}  // namespace evalbisect
