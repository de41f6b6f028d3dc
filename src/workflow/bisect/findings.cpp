#include "workflow/bisect/findings.h"

#include <fmt/format.h>
#include <algorithm>
#include <array>
#include <set>

#include "model/differences.h"
#include "stats/drift.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

Reading reading_of(const Stage& stage, size_t index) {
  const PlacedRun& placed = stage.runs()[index];
  if (const Reading reading = stage.status().readings[index]; reading != Reading::kNoEvidence) return reading;
  // The good end's stored runs are not tested against the baseline: they are part of it.
  return placed.stored && placed.point == stage.line().good_end() ? Reading::kGood : Reading::kNoEvidence;
}

std::optional<Drift> drift_from_good_end(const Stage& stage, const PlacedRun& run) {
  if (!run.probe->fingerprint) return std::nullopt;
  std::vector<Fingerprint> healthy;
  for (const PlacedRun& placed : stage.runs()) {
    if (placed.point == stage.line().good_end() && !placed.stored && placed.probe->fingerprint)
      healthy.push_back(*placed.probe->fingerprint);
  }
  return healthy.empty() ? std::nullopt : measure_drift(*run.probe->fingerprint, healthy);
}

// This search's longest run with that reading, at the point nearest to `point` that has one.
const Run* nearest_run(const Stage& stage, size_t point, std::optional<Reading> reading) {
  const PlacedRun* best = nullptr;
  const auto rank = [&](const PlacedRun& placed) {
    return std::pair(std::max(placed.point, point) - std::min(placed.point, point),
                     -placed.probe->run.tally.answered);
  };
  for (size_t index = 0; index < stage.runs().size(); ++index) {
    const PlacedRun& placed = stage.runs()[index];
    if (placed.stored || !placed.reverted.empty() || (reading && reading_of(stage, index) != reading))
      continue;
    if (best == nullptr || rank(placed) < rank(*best)) best = &placed;
  }
  return best == nullptr ? nullptr : &best->probe->run;
}

// Questions that the good run got right and the bad one did not, damaged replies first.
std::vector<ReplyPair> sample_replies(const Run& good, const Run& bad, bool fix) {
  constexpr size_t kSamples = 3;
  std::map<int, std::string> right;
  for (const Answer& answer : answers_to_show(good)) {
    if (answer.correct) right[answer.row] = answer.reply.text;
  }
  std::vector<Answer> lost = answers_to_show(bad);
  std::erase_if(lost, [&](const Answer& answer) { return answer.correct || !right.contains(answer.row); });
  std::ranges::stable_partition(lost,
                                [](const Answer& answer) { return answer.loss && is_damage(*answer.loss); });
  lost.resize(std::min(lost.size(), kSamples));
  std::vector<ReplyPair> pairs;
  for (const Answer& answer : lost) {
    pairs.push_back({answer.question, answer.gold, right[answer.row], answer.reply.text});
    if (fix) std::swap(pairs.back().before, pairs.back().after);
  }
  return pairs;
}

SearchSymptom describe_symptom(const BisectStatus& status, const Run* bad) {
  constexpr std::array kKinds{"accuracy", "startup_failure", "request_errors", "crash", "hang", "drift"};
  SearchSymptom symptom{.kind = kKinds.at(static_cast<size_t>(status.symptom)),
                        .onset = status.onset,
                        .steered = status.steered,
                        .intermittent = status.intermittent,
                        .showed = status.showed,
                        .exposed = status.exposed};
  if (status.drop > 0) symptom.drop = status.drop;
  if (status.smallest_drop > 0) symptom.smallest_drop = status.smallest_drop;
  if (status.exposed > 0)
    symptom.rate = static_cast<double>(status.showed) / static_cast<double>(status.exposed);
  if (bad != nullptr && failure_of(*bad)) symptom.error = bad->reason;
  if (bad != nullptr && status.symptom == Symptom::request_errors && failure_of(*bad) == status.symptom)
    symptom.kind = name_of(bad->outcome);
  return symptom;
}

std::string reason_of(const Stage& stage) {
  if (!stage.status().finished) return stage.stop_reason();
  if (stage.status().verdict == SearchVerdict::kGoodEndFails ||
      stage.status().verdict == SearchVerdict::kInconclusive) {
    for (size_t index = stage.runs().size(); index-- > 0;) {
      const PlacedRun& placed = stage.runs()[index];
      const bool at_an_end = placed.point == 0 || placed.point == stage.line().last();
      if (at_an_end && !placed.stored && reading_of(stage, index) == Reading::kUntestable) {
        return stage.status().reason + ": " + placed.probe->run.reason;
      }
    }
  }
  const bool stale =
      stage.status().verdict == SearchVerdict::kGoodEndFails && stage.status().caches_misled_at;
  if (const auto sick = stage.status().sick_machine;
      sick && stage.status().causes.empty() && stage.status().verdict != SearchVerdict::kInconclusive)
    return stage.machine(*sick) + " shows the symptom on every commit, and the other machines on none";
  return stale ? "a fresh build of the good end fails too, so something that the build fetches or uses has "
                 "changed"
               : stage.status().reason;
}

void describe_causes(BisectResult& result, const Stage& stage) {
  const SearchLine& line = stage.line();
  const BisectStatus& status = stage.status();
  result.causes.clear();
  result.proof.reset();
  for (const BisectCause& found : status.causes) {
    Cause& cause = result.causes.emplace_back(Cause{.confidence = found.confidence, .proof = found.proof});
    for (size_t point = found.first; point <= found.last; ++point)
      cause.candidates.push_back(line.points[point].name);
    if (found.first == found.last)
      std::tie(cause.culprit, cause.subject) =
          std::tie(line.points[found.first].name, line.points[found.first].subject);
    if (found.drop > 0 && status.total_drop > 0)
      std::tie(cause.drop, cause.share) = std::pair(
          found.drop, found.proof.explains_drop ? 1 : std::min(1.0, found.drop / status.total_drop));
    if (found.first == status.first) result.proof = found.proof;
  }
  result.unexplained = status.unexplained > 0 ? std::optional(status.unexplained) : std::nullopt;
  result.curve.clear();
  for (const auto& [point, accuracy] :
       status.verdict == SearchVerdict::kGradual ? status.curve : std::map<size_t, double>())
    result.curve.push_back({line.points[point].name, line.fix ? line.last() - point : point, accuracy});
  if (status.verdict == SearchVerdict::kGradual) result.symptom.drop = status.total_drop;
}

void note_added_test(BisectResult& result, const Stage& stage) {
  if (stage.status().verdict != SearchVerdict::kCulprit || stage.line().fix) return;
  const ProbeRun* culprit = stage.latest_at(stage.status().last);
  const ProbeRun* parent = stage.latest_at(stage.status().last - 1);
  if (culprit == nullptr || parent == nullptr || !culprit->run.command || parent->passed.empty()) return;
  const Strings cases = newly_failing(parent->run, culprit->run);
  if (cases.empty() ||
      std::ranges::any_of(cases, [&](const std::string& name) { return parent->passed.contains(name); }))
    return;
  result.notes.push_back(
      cases[0] +
      " does not run before the culprit, which may only have added the test for an older fault; "
      "to search further back, run a copy of the test from outside the checkout");
}

// What the search had to set aside.
void note_surprises(BisectResult& result, const Stage& stage) {
  note_added_test(result, stage);
  const BisectStatus& status = stage.status();
  const auto name = [&](size_t point) {
    return stage.line().points[point].name.substr(0, stage.line().over_commits() ? 10 : std::string::npos);
  };
  for (const auto& [broken, mended] : status.mended)
    result.notes.push_back(
        fmt::format("{} broke it too, but it was good again at {}, so that break is not the bad end's",
                    name(broken), name(mended)));
  if (status.caches_misled_at) {
    result.notes.push_back(
        fmt::format("clean builds of {} contradict the builds that were reused, so those results were set "
                    "aside, and every later probe was built from clean",
                    name(*status.caches_misled_at)));
  }
  size_t without = 0;
  size_t failed = 0;
  for (size_t index = 0; index < stage.runs().size(); ++index) {
    const PlacedRun& placed = stage.runs()[index];
    const bool lacks_it = placed.point < status.first || (!placed.reverted.empty() && result.proof &&
                                                          result.proof->revert == RevertTest::kCures);
    without += lacks_it && !placed.stored ? 1 : 0;
    failed += lacks_it && !placed.stored && status.readings[index] == Reading::kBad ? 1 : 0;
  }
  if (failed > 0 && !result.fix && result.proof && result.proof->explains_drop && status.mended.empty() &&
      !status.sick_machine)
    result.notes.push_back(fmt::format(
        "{} of the {} launches without the culprit showed the symptom too, so it also strikes at random",
        failed, without));
  if (status.sick_machine) result.sick_machine = stage.machine(*status.sick_machine);
  if (result.sick_machine && !status.causes.empty())
    result.notes.push_back(*result.sick_machine + " shows the symptom on any commit, and was left out");
}

}  // namespace

PointEvidence evidence_at(const Stage& stage, size_t point) {
  const SearchPoint& named = stage.line().points[point];
  PointEvidence evidence{named.name, named.subject, stage.status().probability[point]};
  evidence.position = point;
  for (size_t index = 0; index < stage.runs().size(); ++index) {
    const PlacedRun& placed = stage.runs()[index];
    if (placed.point != point) continue;
    const Run& run = placed.probe->run;
    evidence.runs.push_back({run.id, reading_of(stage, index), run.outcome, run.reason, run.tally.answered,
                             run.tally.correct, placed.stored, run.clean_build, run.reverted,
                             run.surroundings.host});
    if (const auto drift = drift_from_good_end(stage, placed))
      std::tie(evidence.runs.back().distance, evidence.runs.back().limit) =
          std::tie(drift->distance, drift->limit);
  }
  for (const PastResult& job : stage.past().results) {
    if (job.commit == point) ++(job.failed ? evidence.ci_failed : evidence.ci_passed);
  }
  return evidence;
}

SearchStage describe_stage(const Stage& stage) {
  constexpr size_t kSuspectsToList = 20;
  const SearchLine& line = stage.line();
  const BisectStatus& status = stage.status();
  SearchStage described{line.over,
                        line.points[line.good_end()].name,
                        line.points[line.bad_end()].name,
                        line.last(),
                        stage.status().verdict,
                        reason_of(stage)};
  described.source = line.source;
  std::set<size_t> points{0, line.last()};
  for (const PlacedRun& placed : stage.runs()) points.insert(placed.point);
  for (const PastResult& job : stage.past().results) points.insert(job.commit);
  for (size_t point = status.first; point <= status.last && status.last - status.first < kSuspectsToList;
       ++point) {
    points.insert(point);
  }
  for (const size_t point : points) described.evidence.push_back(evidence_at(stage, point));
  return described;
}

SearchVerdict verdict_of(const Stage& stage) {
  const Run* good_end = nearest_run(stage, stage.line().good_end(), std::nullopt);
  const bool is_damaged = good_end != nullptr && good_end->outcome == Outcome::kAccuracyRegression &&
                          good_end->tally.damaged() * 2 > good_end->tally.answered;
  const SearchVerdict verdict = stage.status().verdict;
  return verdict == SearchVerdict::kNotReproduced && is_damaged ? SearchVerdict::kGoodEndFails : verdict;
}

void adopt_findings(BisectResult& result, const Stage& stage) {
  const SearchLine& line = stage.line();
  const BisectStatus& status = stage.status();
  result.verdict = verdict_of(stage);
  result.reason =
      result.verdict == status.verdict ? reason_of(stage) : "the good end's replies are damaged text too";
  result.confidence = status.confidence;
  result.fix = line.fix;
  result.candidates.clear();
  const bool blames =
      result.verdict <= SearchVerdict::kRange || result.verdict == SearchVerdict::kInconclusive;
  for (size_t point = status.first; blames && point <= status.last; ++point) {
    result.candidates.push_back(line.points[point].name);
  }
  const bool named = result.verdict == SearchVerdict::kCulprit;
  result.culprit = named ? std::optional(line.points[status.first].name) : std::nullopt;
  result.subject = named ? line.points[status.first].subject : "";

  const Run* good =
      blames ? nearest_run(stage, line.fix ? status.last : status.first - 1, Reading::kGood) : nullptr;
  const Run* bad = nearest_run(stage, line.fix ? status.first - 1 : status.last, Reading::kBad);
  result.symptom = describe_symptom(status, bad);
  describe_causes(result, stage);
  note_surprises(result, stage);
  if (auto& least = result.symptom.smallest_drop) {
    // However often the same questions are asked, a fault that spoils under three in so many may miss them
    // all.
    size_t asked = 1;
    for (const PlacedRun& placed : stage.runs()) asked = std::max(asked, placed.probe->answers.size());
    least = std::clamp(3.0 / static_cast<double>(asked), std::min(*least, 1.0), 1.0);
  }
  result.good_run = good != nullptr ? std::optional(good->id) : std::nullopt;
  result.bad_run = bad != nullptr ? std::optional(bad->id) : std::nullopt;
  result.samples.clear();
  if (good != nullptr && bad != nullptr && status.symptom == Symptom::drift) {
    const auto before = load_fingerprint(*good);
    const auto after = load_fingerprint(*bad);
    if (before && after) result.symptom.error = measure_drift(*after, {&*before, 1}).value_or(Drift{}).onset;
  }
  if (good != nullptr && bad != nullptr && status.symptom == Symptom::accuracy) {
    result.samples = sample_replies(*good, *bad, line.fix);
  }
}

void explain_good_end(BisectResult& result, const Stage& stage, const Store& store) {
  const SearchPoint& good = stage.line().points[stage.line().good_end()];
  const Run* today = nullptr;
  for (const PlacedRun& placed : stage.runs()) {
    if (!placed.stored && placed.point == stage.line().good_end()) today = &placed.probe->run;
  }
  if (today == nullptr) return;
  std::optional<Run> then;
  const auto at_good_end = [&](const Run& run) {
    if (!stage.line().source.empty()) return run.revision_of(stage.line().source) == good.name;
    return stage.line().over_commits() ? run.base == good.commit : run.candidate == good.candidate;
  };
  for (Run& run : store.runs({.name = today->name})) {
    if (run.outcome != Outcome::kPass || run.cell != today->cell || run.is_probe() || run.patched) continue;
    if (!then || at_good_end(run) || !at_good_end(*then)) then = std::move(run);
  }
  if (!then) return;
  then = unless_damaged("run " + then->id, [&] { return load_run(then->dir); });
  if (!then) return;
  result.last_passing_run = then->id;
  result.outside_changes = run_differences(*then, *today);
  std::erase_if(result.outside_changes, [](const Difference& change) { return change.kind == "commit"; });
  if (!at_good_end(*then)) result.notes.push_back("the store has no passing run of the good end itself");
}

}  // namespace evalbisect
