#include "workflow/narrow/criteria.h"

#include <algorithm>

#include "stats/drift.h"
#include "stats/items.h"
#include "store/run_folder.h"
#include "trial/baseline.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

// A drop of this much, beyond doubt, shows in a few dozen answers.
constexpr double kPlainDrop = 0.25;

// A probe of a collapse passes after this many answers, or four times what the bad end needed if that is
// more. At 64, a score lies 0.12 below its mean less than once in a thousand where that mean is 0.9.
constexpr int kAnswersToClearACollapse = 64;

Run judged_again(Run run, const Experiment& cell, const Baseline& baseline) {
  const Reference reference{.baseline = baseline, .launch_budget = cell.gate.launches};
  Gate rules = cell.gate;
  rules.min_accuracy.reset();
  const std::vector<Answer> answers = load_answers(run);
  if (run.by_command()) {
    judge_items(rules, reference, run, answers);
  } else {
    Judge judge(rules, reference, cell.rows);
    for (const Answer& answer : answers) judge.add(answer.row, answer.correct);
    judge.conclude(run, answers);
  }
  if (const auto fingerprint = load_fingerprint(run))
    run.fingerprint = measure_drift(*fingerprint, baseline.fingerprints);
  if (run.fingerprint) run.fingerprint->against = "the good end";
  apply_drift(rules, run);
  return run;
}

}  // namespace

// Half way between the most that the bad end could score and what it should.
std::optional<double> NarrowCriteria::collapse_floor() const {
  if (!symptom_ || symptom_->outcome != Outcome::kAccuracyRegression) return std::nullopt;
  const double most = share_interval(symptom_->tally.correct, symptom_->tally.answered).second;
  const double expected = symptom_->expected_accuracy().value_or(0);
  return expected - most >= kPlainDrop ? std::optional(std::round((expected + most) * 50) / 100)
                                       : std::nullopt;
}

bool NarrowCriteria::wants_baseline() const {
  return !baseline_ &&
         (!symptom_ || (symptom_->outcome == Outcome::kAccuracyRegression && !collapse_floor()));
}

Run NarrowCriteria::compare_ends(const Experiment& good_cell, const Run& good, const Experiment& bad_cell,
                                 Run bad) {
  const bool scored = bad.complete() || bad.outcome == Outcome::kAccuracyRegression;
  const bool by_floor = symptom_ && !bad.stopped_early && bad.tally.accuracy < bad_cell.gate.min_accuracy;
  near_the_floor_ = by_floor;
  if (!scored || good.outcome != Outcome::kPass || !good.complete() || good.protocol_key != bad.protocol_key)
    return bad;
  const Baseline baseline = make_baseline({&good, 1}, good_cell);
  Run again = judged_again(bad, bad_cell, baseline);
  const bool told_apart = again.outcome == Outcome::kAccuracyRegression;
  if (symptom_ && !told_apart) return bad;
  baseline_ = baseline;
  own_baseline_ = true;
  near_the_floor_ = false;
  if (told_apart) symptom_ = again;
  return again;
}

Evaluation NarrowCriteria::evaluation_of(Experiment cell) const {
  const bool by_score = !symptom_ || symptom_->outcome == Outcome::kAccuracyRegression;
  const auto floor = fix_ ? std::nullopt : collapse_floor();
  Evaluation evaluation{std::move(cell)};
  Gate& gate = evaluation.experiment.gate;
  Questions& eval = evaluation.experiment.questions;
  // A fix must pass in full. Otherwise the only question is whether the fault is there.
  if (!fix_ && (!by_score || floor)) {
    gate.fingerprint = eval.fingerprint = false;
    gate.min_accept_length.reset();
    if (symptom_->outcome == Outcome::kStartupFailed) {
      eval.limit = 0;
      eval.rows.clear();
    }
    if (!floor) return evaluation;
    evaluation.reference.cut_off = floor;
    const int enough = std::max(kAnswersToClearACollapse, 4 * symptom_->tally.answered);
    evaluation.stop_when = [enough, floor, counts = std::pair(0, 0)](std::span<const SentAnswer> next,
                                                                     bool certain) mutable {
      const int seen = counts.first + static_cast<int>(next.size());
      const int right = counts.second + static_cast<int>(std::ranges::count_if(next, &SentAnswer::correct));
      if (certain) counts = {seen, right};
      return seen >= enough && right >= *floor * seen;
    };
    return evaluation;
  }
  if (!baseline_ || evaluation.experiment.protocol.key() != baseline_->protocol_key) return evaluation;
  evaluation.reference = {.baseline = baseline_, .launch_budget = gate.launches};
  if (!symptom_ || !by_score || fix_) return evaluation;
  if (own_baseline_) gate.min_accuracy.reset();
  const double drop = symptom_->expected_accuracy().value_or(0) - symptom_->tally.accuracy.value_or(1);
  gate.margin = std::max(gate.margin.value_or(GateSettings().margin), drop / 2);
  return evaluation;
}

SetReading NarrowCriteria::reading_of(const Run& run) const {
  const bool cleared =
      !fix_ && collapse_floor() && run.outcome == Outcome::kInconclusive && run.stopped_early;
  if (run.outcome == Outcome::kPass || cleared) return SetReading::kPasses;
  if (run.outcome == Outcome::kBuildFailed || run.untested) return SetReading::kCannotRun;
  if (!is_fault(run.outcome)) return SetReading::kInDoubt;
  return symptom_ && same_symptom(*symptom_, run) ? SetReading::kFails : SetReading::kOtherFailure;
}

}  // namespace evalbisect
