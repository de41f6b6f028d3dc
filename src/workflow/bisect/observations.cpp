#include "workflow/bisect/observations.h"

#include <algorithm>
#include <set>

#include "base/text.h"

namespace evalbisect {
namespace {

// Without what differs between two launches of one fault: times, pids, ranks, ports, hashes and folders.
std::set<std::string> error_words(const Run& run) {
  std::set<std::string> words;
  for (const std::string& word : split(run.diagnosis ? run.diagnosis->line : "", ' ')) {
    const std::string name = word.substr(word.rfind('/') + 1);
    if (!name.empty() && name.find_first_of("0123456789") == std::string::npos) words.insert(name);
  }
  return words;
}

}  // namespace

bool is_evidence(const Run& run) {
  return run.outcome != Outcome::kInfrastructure && run.outcome != Outcome::kInterrupted;
}

std::optional<Symptom> failure_of(const Run& run) {
  switch (run.outcome) {
    case Outcome::kStartupFailed:
      return Symptom::startup_failure;
    case Outcome::kRequestErrors:
    case Outcome::kNoTransfer:
      return Symptom::request_errors;
    case Outcome::kCrashed:
      return Symptom::crash;
    case Outcome::kHung:
      return Symptom::hang;
    default:
      return std::nullopt;
  }
}

bool same_failure(const Run& one, const Run& other) {
  if (one.outcome != other.outcome) return false;
  if (one.outcome != Outcome::kStartupFailed) return true;
  const std::set<std::string> words = error_words(one);
  const std::set<std::string> other_words = error_words(other);
  const auto common =
      std::ranges::count_if(words, [&](const auto& word) { return other_words.contains(word); });
  return 10 * static_cast<size_t>(common) >= 9 * std::max(words.size(), other_words.size());
}

std::vector<BisectObservation> observe(std::span<const PlacedRun> runs, size_t bad_end) {
  std::vector<BisectObservation> seen;
  for (const PlacedRun& placed : runs) {
    const Run& run = placed.marked->run;
    BisectObservation observation{.commit = placed.point, .stored = placed.stored};
    observation.untestable = run.outcome == Outcome::kBuildFailed || !is_evidence(run);
    if (!observation.untestable) observation.answers = placed.marked->answers;
    observation.failure = failure_of(run);

    bool has_rival = false;
    bool has_twin = false;
    for (const PlacedRun& end : runs) {
      if (end.point != bad_end || end.stored || failure_of(end.marked->run) != observation.failure) continue;
      (same_failure(end.marked->run, run) ? has_twin : has_rival) = true;
    }
    // The search tells failures apart by kind alone, so one that only resembles the bad end's gets another.
    if (observation.failure && has_rival && !has_twin) observation.failure = Symptom::hang;
    seen.push_back(std::move(observation));
  }
  return seen;
}

}  // namespace evalbisect
