#pragma once

#include "search/state.h"

// A reused build can lie: it may predate a change in what the build fetches, or in a file that is not among
// its inputs. That shows as a steady fault by the reused builds, which clean ones contradict.
namespace evalbisect {

struct CacheDoubt {
  std::size_t commit = 0;               // Where the clean builds disagree.
  Reading misleading = Reading::kGood;  // What the reused ones gave.
  bool settled = false;                 // Too often for a fault that comes and goes.
};

std::optional<CacheDoubt> doubt_about_caches(std::span<const SearchAttempt> attempts,
                                             const BisectState& state);

// The same observations, with the misleading ones emptied. The good end's still say what it should score.
std::vector<BisectObservation> without_cached_results(std::span<const BisectObservation> seen,
                                                      const BisectState& state, const CacheDoubt& doubt);

}  // namespace evalbisect
