#include "workflow/bisect/observations.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "stats/drift.h"
#include "store/run_folder.h"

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

// The test cases that a search is for: those that fail at the bad end, less any that fail at the good one
// too. A case that only some launches of the bad end fail counts only if no case fails in all that fail.
Strings sought_cases(std::span<const PlacedRun> runs, size_t good_end, size_t bad_end) {
  std::map<std::string, int> failures;
  std::set<std::string> known;
  for (const PlacedRun& placed : runs) {
    const Run& run = placed.probe->run;
    if (run.outcome != Outcome::kCheckFailed || !run.command || !placed.reverted.empty()) continue;
    for (const std::string& name : run.command->failed) {
      if (placed.point == bad_end) ++failures[name];
      if (placed.point == good_end) known.insert(name);
    }
  }
  const auto is_known = [&](const auto& entry) { return known.contains(entry.first); };
  if (!std::ranges::all_of(failures, is_known)) std::erase_if(failures, is_known);
  int most = 0;
  for (const auto& [name, count] : failures) most = std::max(most, count);
  Strings sought;
  for (const auto& [name, count] : failures) {
    if (count == most) sought.push_back(name);
  }
  return sought;
}

// A run in which only other cases fail is good if those sought passed, and says nothing if they did not run.
void observe_cases(BisectObservation& observation, const ProbeRun& probe, const Strings& sought) {
  const auto failed = [&](const std::string& name) {
    return probe.run.command && std::ranges::binary_search(probe.run.command->failed, name);
  };
  if (std::ranges::any_of(sought, failed)) return;
  const bool passed =
      std::ranges::all_of(sought, [&](const std::string& name) { return probe.passed.contains(name); });
  observation.failure = passed ? std::nullopt : std::optional(Symptom::hang);
  if (passed) observation.answers = probe.answers;
}

}  // namespace

ProbeRun ProbeRun::load(Run run, ItemRows& rows) {
  ProbeRun probe{.fingerprint = load_fingerprint(run)};
  std::vector<Answer> answers = load_answers(run);
  // A test command with no items is one question.
  if (answers.empty() && run.command && !failure_of(run)) answers.push_back({.id = " ", .correct = true});
  rows.renumber(answers);
  for (const Answer& answer : answers) {
    if (run.command && !run.command->scored && answer.correct) probe.passed.insert(answer.id);
    // Those that overtook an abandoned request are the short ones, which is no fair sample.
    const bool overtook =
        answer.position > static_cast<int>(probe.answers.size()) + run.tally.failed_requests + run.stragglers;
    if (run.stopped_early && overtook) break;
    if (answer.row >= 0) probe.answers.push_back({static_cast<size_t>(answer.row), answer.correct});
  }
  probe.run = std::move(run);
  return probe;
}

std::optional<Symptom> failure_of(const Run& run) {
  switch (run.outcome) {
    case Outcome::kStartupFailed:
      return Symptom::startup_failure;
    case Outcome::kRequestErrors:
    case Outcome::kNoTransfer:
    case Outcome::kCheckFailed:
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
  if (one.outcome == Outcome::kCheckFailed && one.command && other.command) {
    const Strings& cases = one.command->failed;
    return cases.empty() ? other.command->failed.empty() && one.command->timed_out == other.command->timed_out
                         : std::ranges::any_of(other.command->failed, [&](const std::string& name) {
                             return std::ranges::binary_search(cases, name);
                           });
  }
  if (one.outcome != Outcome::kStartupFailed) return true;
  const std::set<std::string> words = error_words(one);
  const std::set<std::string> other_words = error_words(other);
  const auto common =
      std::ranges::count_if(words, [&](const auto& word) { return other_words.contains(word); });
  return 10 * static_cast<size_t>(common) >= 9 * std::max(words.size(), other_words.size());
}

std::vector<BisectObservation> observe(std::span<const PlacedRun> runs, size_t good_end, size_t bad_end) {
  const Strings sought = sought_cases(runs, good_end, bad_end);
  std::vector<BisectObservation> seen;
  for (const PlacedRun& placed : runs) {
    const Run& run = placed.probe->run;
    BisectObservation observation{.commit = placed.point,
                                  .stored = placed.stored,
                                  .clean = run.clean_build && !placed.stored,
                                  .reverted = placed.reverted,
                                  .machine = placed.machine};
    observation.untestable = run.outcome == Outcome::kBuildFailed || run.untested || !run.is_evidence();
    if (!observation.untestable && run.outcome != Outcome::kCheckFailed)
      observation.answers = placed.probe->answers;
    observation.failure = failure_of(run);
    if (run.outcome == Outcome::kCheckFailed && !sought.empty()) {
      observe_cases(observation, *placed.probe, sought);
      seen.push_back(std::move(observation));
      continue;
    }

    bool differs_from_end = false;
    bool matches_end = false;
    for (const PlacedRun& end : runs) {
      if (end.point != bad_end || !end.reverted.empty() || failure_of(end.probe->run) != observation.failure)
        continue;
      (same_failure(end.probe->run, run) ? matches_end : differs_from_end) = true;
    }
    // The search tells failures apart by kind alone, so one that only resembles the bad end's gets another.
    if (observation.failure && differs_from_end && !matches_end) observation.failure = Symptom::hang;
    seen.push_back(std::move(observation));
  }
  return seen;
}

std::function<std::optional<double>(size_t, size_t)> drift_between(std::vector<PlacedRun> runs,
                                                                   size_t good_end) {
  // Not stored runs: they may lie on both sides of a harmless change, which would widen the limit.
  std::vector<Fingerprint> healthy;
  for (const PlacedRun& placed : runs) {
    if (placed.point == good_end && !placed.stored && placed.probe->fingerprint)
      healthy.push_back(*placed.probe->fingerprint);
  }
  const auto noise = healthy.empty() ? std::nullopt : measure_drift(healthy[0], healthy);
  return [runs = std::move(runs), noise](size_t one, size_t other) -> std::optional<double> {
    const std::optional<Fingerprint>& first = runs[one].probe->fingerprint;
    const std::optional<Fingerprint>& second = runs[other].probe->fingerprint;
    const auto drift = first && second ? measure_drift(*first, {&*second, 1}) : std::nullopt;
    if (!drift) return std::nullopt;
    return drift->distance / std::max(noise.value_or(*drift).limit, 1e-9);
  };
}

}  // namespace evalbisect
