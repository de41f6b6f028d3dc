#include "search/narrow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <iterator>
#include <map>
#include <numeric>

#include "stats/pass_counts.h"

namespace evalbisect {
namespace {

ChangeSet joined(const ChangeSet& one, std::span<const std::size_t> other) {
  ChangeSet result;
  std::ranges::set_union(one, other, std::back_inserter(result));
  return result;
}

ChangeSet without(const ChangeSet& one, std::span<const std::size_t> other) {
  ChangeSet result;
  std::ranges::set_difference(one, other, std::back_inserter(result));
  return result;
}

// Runs the whole search against the recorded results, as far as the first one that is missing.
class NarrowReplay {
 public:
  NarrowReplay(const NarrowProblem& problem, std::span<const NarrowObservation> seen)
      : effect_(problem.find_fix ? SetReading::kPasses : SetReading::kFails), enough_(problem.changes) {
    std::iota(enough_.begin(), enough_.end(), std::size_t{0});
    for (const NarrowObservation& observation : seen)
      ++votes_[observation.applied][static_cast<std::size_t>(observation.result)];
    for (const auto& [applied, votes] : votes_) {
      if (votes[kFails] < 2) continue;
      struck_.failed += votes[kFails] - 1;  // The first failure is why it was launched again.
      struck_.passed += votes[kPasses];
    }
  }

  NarrowStep run() {
    const SearchVerdict verdict = search();
    return {.probe = missing_,
            .verdict = missing_ ? SearchVerdict::kInconclusive : verdict,
            .changes = enough_,
            .intermittent = struck_.passed > 0};
  }

 private:
  static constexpr auto kPasses = static_cast<std::size_t>(SetReading::kPasses),
                        kFails = static_cast<std::size_t>(SetReading::kFails);

  // The passes in a row that a set with the fault gives no more often than `chance`; `steady` while it has
  // never been seen to give one.
  int passes_for(double chance, int steady) const {
    constexpr double kMost = 20;
    if (struck_.passed == 0) return steady;
    const double luck = (struck_.passed + 1.0) / (struck_.total() + 2.0);
    return static_cast<int>(std::clamp(std::ceil(std::log(chance) / std::log(luck)), 1.0 * steady, kMost));
  }

  // Once a result is missing every answer is another failure, which lets the search run out without a change.
  SetReading ask(const ChangeSet& applied, int failures = 1, int passes = 0) {
    if (missing_) return SetReading::kOtherFailure;
    const auto [passed, failed, other] = votes_[applied];
    passes = std::max(passes, passes_for(0.25, 1));
    if (failed >= std::max(failures, passed + other > 0 ? 2 : 1)) return SetReading::kFails;
    if (passed >= passes + 2 * failed && passed > other) return SetReading::kPasses;
    if (other >= failures && other > passed + failed) return SetReading::kOtherFailure;
    missing_ = applied;
    return SetReading::kOtherFailure;
  }

  SearchVerdict search() {
    const bool fixing = effect_ == SetReading::kPasses;
    const ChangeSet bad_end = fixing ? ChangeSet{} : enough_;
    const ChangeSet good_end = fixing ? enough_ : ChangeSet{};
    // An end that surprises is launched again before it ends the search.
    if (const SetReading bad = ask(bad_end, 1, kPassesOfABadEnd); bad != SetReading::kFails) {
      ask(bad_end, 2, kPassesOfABadEnd);
      return bad == SetReading::kPasses ? SearchVerdict::kNotReproduced : SearchVerdict::kInconclusive;
    }
    if (ask(good_end, 2) != SetReading::kPasses) return SearchVerdict::kGoodEndFails;

    ChangeSet needed;
    while (!missing_ && needed != enough_) {
      needed = joined(needed, isolate(needed));
      if (ask(needed, 1, fixing ? 0 : 2) == effect_) enough_ = needed;
      // Had enough_ shown the effect by chance, the search would go on to find all of it needed.
      if (needed != enough_) ask(enough_, 2, 2);
    }
    drop_spare_changes();
    ask(enough_, 2, passes_for(0.003, 4));
    return SearchVerdict::kCulprit;
  }

  // Closes the gap between a set that lacks the effect and enough_, from both sides, and returns what is left
  // of it: one change, or several that cannot be run apart.
  ChangeSet isolate(ChangeSet lacking) {
    std::size_t parts = 2;
    while (true) {
      ChangeSet gap = without(enough_, lacking);
      if (missing_ || gap.size() <= 1) return gap;
      if (close_gap(lacking, gap, std::min(parts, gap.size()))) {
        parts = std::max<std::size_t>(2, parts / 2);
      } else if (parts >= gap.size()) {
        return gap;
      } else {
        parts *= 2;
      }
    }
  }

  // Tries each part added to `lacking`, then taken from enough_, until a result is clear.
  bool close_gap(ChangeSet& lacking, std::span<const std::size_t> gap, std::size_t parts) {
    for (std::size_t index = 0; index < parts; ++index) {
      const std::size_t from = index * gap.size() / parts;
      const auto part = gap.subspan(from, (index + 1) * gap.size() / parts - from);
      for (const ChangeSet& applied : {joined(lacking, part), without(enough_, part)}) {
        const SetReading result = ask(applied);
        if (result == SetReading::kOtherFailure) continue;
        (result == effect_ ? enough_ : lacking) = applied;
        return true;
      }
    }
    return false;
  }

  // Changes that undo one another, or one misleading result, can leave a change in the set that it does not
  // need.
  void drop_spare_changes() {
    for (std::size_t index = 0; index < enough_.size();) {
      const ChangeSet rest = without(enough_, {&enough_[index], 1});
      // Lucky passes without an innocent change would keep it beside the guilty ones.
      const bool suspect = effect_ == SetReading::kFails && !rest.empty();
      const bool spare = ask(rest, 1, suspect ? passes_for(0.003, 3) : 0) == effect_;
      if (spare) enough_ = rest;
      index = spare ? 0 : index + 1;
    }
  }

  static constexpr int kPassesOfABadEnd = 4;

  SetReading effect_;
  PassCounts struck_;  // The launches of sets that have the fault.
  ChangeSet enough_;   // The smallest set so far that has the effect.
  std::map<ChangeSet, std::array<int, 3>> votes_;
  std::optional<ChangeSet> missing_;
};

}  // namespace

NarrowStep next_narrow_step(const NarrowProblem& problem, std::span<const NarrowObservation> seen) {
  NarrowStep step = NarrowReplay(problem, seen).run();
  if (seen.size() >= problem.launch_budget) step.probe.reset();
  return step;
}

}  // namespace evalbisect
