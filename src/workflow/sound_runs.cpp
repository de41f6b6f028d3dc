#include "workflow/sound_runs.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "stats/judge.h"
#include "stats/level.h"

namespace evalbisect {
namespace {

using RunList = std::vector<const Run*>;

double score_of(const Run* run) { return run->tally.accuracy.value_or(0); }

std::vector<double> scores_of(std::span<const Run* const> runs) {
  std::vector<double> scores;
  std::ranges::transform(runs, std::back_inserter(scores), score_of);
  return scores;
}

double recent_score(const RunList& runs) {
  const auto recent = std::span(runs).last(std::min<size_t>(runs.size(), 5));
  double sum = 0;
  for (const Run* run : recent) sum += score_of(run);
  return sum / static_cast<double>(recent.size());
}

// Of one score, as the gate last knew it.
struct KnownNoise {
  double tau = kDefaultTau;
  double sampling = 0;

  explicit KnownNoise(std::span<const Run* const> runs) {
    double disagreement = kUsualDisagreement;
    for (const Run* run : runs) {
      tau = run->gate.tau.value_or(tau);
      disagreement = run->gate.disagreement.value_or(disagreement);
    }
    sampling = sampling_variance(disagreement, runs.back()->tally.answered);
  }
  double deviation() const { return std::max(std::sqrt(tau * tau + sampling), 1e-6); }
};

// About 4 points. Following smaller gains would ratchet the baseline up with each harmless change.
double least_improvement(const Run& run) { return 3 * score_difference_noise(run.tally.answered); }

bool is_accepted(const Run& run, const std::optional<BaselineDecision>& decision) {
  return decision && decision->kind == BaselineDecision::Kind::kAccept &&
         std::ranges::count(decision->runs, run.id) > 0;
}

// `last` is the launch that gave the verdict on `run`, which may be the same one.
bool may_join(const Run& run, const Run& last, const RunList& sound) {
  // A search's probes ran other commits and settings on purpose.
  if (!run.complete() || run.expected || (run.origin != "nightly" && run.origin != "run")) return false;
  // If a person accepted a run that looks unfit, others like it are fit too.
  if (!unfit_as_baseline(run).empty() && (sound.empty() || unfit_as_baseline(*sound[0]).empty()))
    return false;
  if (is_fault(last.outcome)) return false;
  if (sound.empty()) return run.outcome == Outcome::kPass;
  const double gain = score_of(&run) - recent_score(sound);
  if (run.origin == "run" && gain > least_improvement(run) &&
      std::ranges::any_of(sound, [](const Run* other) { return other->origin == "nightly"; }))
    return false;
  if (last.outcome == Outcome::kPass) return last.gate.drop || -gain < GateSettings().margin;
  // Doubt is as often the baseline's luck as this run's. But a `run` of something new may be an experiment.
  const bool repeats = std::ranges::any_of(
      sound, [&](const Run* other) { return !run.trial_key.empty() && other->trial_key == run.trial_key; });
  return last.gate.drop && *last.gate.drop < GateSettings().margin && (run.origin == "nightly" || repeats);
}

// Failed runs never join, so nothing would bring down a level that one lucky run had raised out of reach.
RunList without_lone_peaks(const RunList& runs, const std::optional<BaselineDecision>& decision) {
  const std::vector<double> scores = scores_of(runs);
  RunList kept;
  for (size_t index = 0; index < runs.size(); ++index) {
    if (is_accepted(*runs[index], decision) || !is_lone_peak(scores, index, least_improvement(*runs[index])))
      kept.push_back(runs[index]);
  }
  return kept;
}

}  // namespace

std::string unfit_as_baseline(const Run& run) {
  const Tally& tally = run.tally;
  if (std::ranges::any_of(run.layout_drift, &Drift::drifted))
    return "its fingerprint differs from a simpler layout's";
  if (tally.planned == 0) return run.fingerprinted || run.command ? "" : "it measured nothing";
  if (tally.damaged() * 10 > tally.answered)
    return fmt::format("{} of its {} replies are damaged text", tally.damaged(), tally.answered);
  if (tally.declines) return "its accuracy falls as the server ages";
  // A floor that the team chose says more than our guess at what a working model scores.
  if (run.gate.floor.value_or(0) == 0 && tally.accuracy < kNextToNothing)
    return "almost none of its answers are right";
  return "";
}

bool is_clear_improvement(const Run& run) {
  return !run.gate.baseline_runs.empty() &&
         is_step_up(score_of(&run) - run.gate.baseline_accuracy.value_or(1), run.gate.baseline_runs.size(), 1,
                    KnownNoise(RunList{&run}).deviation(), least_improvement(run));
}

bool may_be_its_baselines_luck(const Run& run) {
  const double drop = run.gate.baseline_accuracy.value_or(0) - score_of(&run);
  return run.gate.baseline_runs.size() == 1 && drop > 0 && drop < kFarBelow &&
         score_of(&run) >= run.gate.floor.value_or(0);
}

RunList sound_runs(std::span<const Run> history, const std::optional<BaselineDecision>& decision) {
  std::map<std::string_view, const Run*> judged_by;
  for (const Run& run : history) {
    for (const std::string& earlier : run.gate.earlier_launches) judged_by[earlier] = &run;
  }
  const bool restarted = decision && decision->kind == BaselineDecision::Kind::kAccept;
  RunList sound;
  for (const Run& run : history) {
    if (restarted && run.started < decision->since) continue;
    const auto later = judged_by.find(run.id);
    if (is_accepted(run, decision) ? run.complete()
                                   : may_join(run, later == judged_by.end() ? run : *later->second, sound))
      sound.push_back(&run);
  }
  if (sound.empty()) return sound;
  sound = without_lone_peaks(sound, decision);
  const size_t start =
      start_of_level(scores_of(sound), KnownNoise(sound).deviation(), least_improvement(*sound.back()));
  return {sound.begin() + static_cast<ptrdiff_t>(start), sound.end()};
}

RunList level_runs(const RunList& sound, const std::optional<BaselineDecision>& decision) {
  if (sound.empty()) return sound;
  const size_t length = length_of_level(scores_of(sound), KnownNoise(sound).deviation());
  RunList level;
  for (size_t index = 0; index < sound.size(); ++index) {
    if (index < length || is_accepted(*sound[index], decision)) level.push_back(sound[index]);
  }
  return level;
}

Scatter scatter_of(std::span<const Run* const> sound) {
  if (sound.empty() || !sound.back()->tally.accuracy) return {};
  return scatter_of(scores_of(sound), KnownNoise(sound).sampling);
}

Scatter scatter_of_rise(const Run& run) {
  const double drop = run.gate.drop.value_or(0);
  if (drop >= 0 || !run.gate.earlier_launches.empty() || is_clear_improvement(run)) return {};
  return {.degrees = 1,
          .squares = drop * drop / (1 + 1.0 / static_cast<double>(run.gate.baseline_runs.size())),
          .sampling = KnownNoise(RunList{&run}).sampling};
}

}  // namespace evalbisect
