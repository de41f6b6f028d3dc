#include "stats/judge.h"

#include <fmt/format.h>

#include <boost/math/distributions/binomial.hpp>

#include "base/chance.h"
#include "model/hints.h"
#include "stats/normal.h"

namespace evalbisect {

namespace {

// A model that is this poor when healthy needs a floor or a baseline to say so.
std::pair<GateVerdict, std::string> without_a_gate(const Tally& tally) {
  const int unanswered =
      tally.count(Loss::kNoAnswer) + tally.count(Loss::kLeftInReasoning) + tally.out_of_context;
  if ((tally.accuracy && *tally.accuracy < kNextToNothing) || unanswered * 2 > tally.answered)
    return {GateVerdict::inconclusive, "too few to pass unless gate.min_accuracy or a baseline allows it"};
  return {GateVerdict::pass, ""};
}

// The standard deviation of the number right, from how the samples of each question differ.
double luck_of_samples(std::span<const Answer> answers, int samples) {
  std::map<int, std::pair<double, double>> by_question;  // Right, and all.
  for (const Answer& answer : answers) {
    auto& [right, all] = by_question[answer.row / samples];
    std::tie(right, all) = std::pair(right + (answer.correct ? 1 : 0), all + 1);
  }
  double variance = 0;
  for (const auto& [question, counts] : by_question)
    variance += counts.first * (counts.second - counts.first) / std::max(1.0, counts.second - 1);
  return std::sqrt(variance);
}

bool expects_damage(const Gate& rules, const Reference& reference) {
  return (rules.min_accuracy && *rules.min_accuracy < 0.5) ||
         (reference.baseline && reference.baseline->damaged > 0.25);
}

// For a drop that is beyond doubt.
std::string surely_below(double expected, const Tally& tally) {
  return expected - tally.accuracy.value_or(0) >= kFarBelow ? "far below " : "clearly below ";
}

}  // namespace

Marks marks_of(const BaselineRun& run, const std::vector<int>& rows) {
  Marks marks;
  for (const size_t row : rows) {
    marks.push_back(row < run.marks.size() && run.marks[row] != '-' ? std::optional(run.marks[row] == '1')
                                                                    : std::nullopt);
  }
  return marks;
}

Marks marks_of(std::span<const Answer> answers, const std::vector<int>& rows) {
  Marks marks(rows.size());
  for (const Answer& answer : answers) {
    const auto found = std::ranges::lower_bound(rows, answer.row);
    if (found != rows.end() && *found == answer.row) marks[found - rows.begin()] = answer.correct;
  }
  return marks;
}

std::string describe_score(const Tally& tally) {
  if (!tally.accuracy) return "no answers";
  return fmt::format("{} of {} right ({:.3f})", tally.correct, tally.answered, *tally.accuracy);
}

Judge::Judge(const Gate& rules, const Reference& reference, const std::vector<int>& rows)
    : rules_(rules),
      reference_(reference),
      rows_(rows),
      settings_{rules.alpha.value_or(GateSettings().alpha) * reference.share_of_alpha,
                rules.margin.value_or(GateSettings().margin), reference.launch_budget},
      least_accuracy_(reference.cut_off ? reference.cut_off : rules.min_accuracy) {
  if (rows.empty()) return;
  // The most by which the luck of sampling could keep a sound score from the floor.
  const double luck = rules.samples > 1 ? -normal_quantile(settings_.alpha) /
                                              std::sqrt(4.0 * static_cast<double>(rows.size()))
                                        : 0;
  if (least_accuracy_) floor_.emplace(std::max(0.0, *least_accuracy_ - luck), rows.size(), settings_.alpha);
  if (!reference.baseline) return;
  std::vector<Marks> runs;
  runs.reserve(reference.baseline->runs.size());
  for (const BaselineRun& run : reference.baseline->runs) runs.push_back(marks_of(run, rows));
  summary_ = summarise_runs(runs, rules.tau);
  std::tie(summary_.noise, summary_.later_runs, summary_.correction) =
      std::tie(reference.baseline->noise, reference.baseline->later_runs, reference.baseline->correction);
  if (summary_.runs() > 0) paired_.emplace(summary_, settings_, static_cast<int>(reference.earlier.size()));
}

size_t Judge::index_of(size_t row) const {
  return std::ranges::lower_bound(rows_, static_cast<int>(row)) - rows_.begin();
}

void Judge::add(int row, std::optional<bool> correct) {
  if (floor_) correct ? floor_->add(*correct) : floor_->skip();
  if (paired_) correct ? paired_->add(index_of(row), *correct) : paired_->skip(index_of(row));
}

bool Judge::add_if_decisive(std::vector<SentAnswer> answers) {
  if (!rules_.early_stop) return false;
  for (SentAnswer& answer : answers) answer.question = index_of(answer.question);
  if (!(floor_ && floor_->would_stop(answers)) && !(paired_ && paired_->would_stop(answers))) return false;
  for (const SentAnswer& answer : answers) add(rows_[answer.question], answer.correct);
  return true;
}

bool Judge::decided() const {
  return rules_.early_stop && ((floor_ && floor_->stopped()) || (paired_ && paired_->stopped()));
}

std::pair<GateVerdict, std::string> Judge::against_floor(const Run& run, std::span<const Answer> answers,
                                                         bool fails_anyway) const {
  constexpr double kUsual = 0.05;
  constexpr double kBeyondDoubt = 0.001;
  const Tally& tally = run.tally;
  const double floor = *least_accuracy_;
  const std::string of_recipe =
      rules_.min_accuracy ? fmt::format("the floor of {}", *rules_.min_accuracy) : "";
  if (run.stopped_early && !floor_->stopped())
    return {floor_->verdict(), of_recipe.empty() ? "" : "not held to " + of_recipe};
  const std::string limit =
      reference_.cut_off ? fmt::format("this search's cut-off of {}", floor) : of_recipe;
  if (const auto mean = tally.metrics.find("mean"); mean != tally.metrics.end()) {
    const bool meets = mean->second >= floor - 1e-9;
    return {meets ? GateVerdict::pass : GateVerdict::regression,
            fmt::format("the mean score of {:.3f} {} {}", mean->second, meets ? "meets" : "is below", limit)};
  }
  // With every answer in, the count decides, whatever the first few suggested.
  const int missing = static_cast<int>(FloorGate(floor, tally.answered).required()) - tally.correct;
  if (missing <= 0 && !run.stopped_early) return {GateVerdict::pass, "meets " + limit};
  if (!run.stopped_early &&
      missing <= -normal_quantile(settings_.alpha) * luck_of_samples(answers, rules_.samples)) {
    return {GateVerdict::inconclusive,
            fmt::format("{} short of {}, which the luck of sampling may explain; raise eval.repeats", missing,
                        limit)};
  }
  // How often an engine that is exactly at the floor scores this or less.
  const double chance = cdf(boost::math::binomial(tally.answered, floor), tally.correct);
  if (chance < kBeyondDoubt && floor - tally.accuracy.value_or(0) >= kFarBelow)
    return {GateVerdict::regression, "far below " + limit};
  std::string text = run.stopped_early ? "below " + limit : fmt::format("{} short of {}", missing, limit);
  if (fails_anyway) return {GateVerdict::regression, text};
  // A low floor can be out of reach before the baseline's gate has had its say.
  if (const auto usual = run.gate.baseline_accuracy;
      usual && run.stopped_early &&
      cdf(boost::math::binomial(tally.answered, std::clamp(*usual, 0.0, 1.0)), tally.correct) <
          kBeyondDoubt) {
    text += fmt::format(", and {}the baseline's {:.3f}", surely_below(*usual, tally), *usual);
  } else if (chance > kUsual) {
    text += ", but within the noise of " + count_of(tally.answered, "question");
  }
  return {GateVerdict::regression, text};
}

std::pair<GateVerdict, std::string> Judge::against_baseline(Run& run, std::span<const Answer> answers) const {
  std::vector<Marks> launches;
  for (const BaselineRun& earlier : reference_.earlier) {
    launches.push_back(marks_of(earlier, rows_));
    run.gate.earlier_launches.push_back(earlier.id);
  }
  launches.push_back(marks_of(answers, rows_));
  const auto [result, launch_again] = run.stopped_early || paired_->stopped()
                                          ? RelaunchDecision{paired_->result()}
                                          : judge_launches(summary_, launches, settings_);
  run.gate.launch_again = launch_again;
  for (const BaselineRun& earlier : reference_.baseline->runs) run.gate.baseline_runs.push_back(earlier.id);
  run.gate.baseline_accuracy = baseline_accuracy(summary_) + summary_.correction;
  std::tie(run.gate.alpha, run.gate.tau) = std::tie(settings_.alpha, result.tau);
  run.gate.disagreement = disagreement_with(summary_, launches.back());
  run.gate.band = {result.band_low, result.band_high};
  const std::string baseline = fmt::format("the baseline's {:.3f}", *run.gate.baseline_accuracy);
  if (result.stopped_early || (run.stopped_early && paired_->stopped()))
    return {result.verdict, surely_below(*run.gate.baseline_accuracy, run.tally) + baseline};
  if (run.stopped_early) return {GateVerdict::inconclusive, "against " + baseline};

  std::tie(run.gate.drop, run.gate.drop_bound, run.gate.p_value) =
      std::tuple(result.drop, result.upper_bound, result.p);
  if (std::cmp_less(result.compared, run.tally.answered)) {
    run.notes.push_back(
        fmt::format("the baseline covers only {} of the {} answers", result.compared, run.tally.answered));
  }
  const std::string pooled = reference_.earlier.empty()
                                 ? ""
                                 : fmt::format("and the mean of its {} launches, {:.3f}, is ",
                                               launches.size(), *run.gate.baseline_accuracy - result.drop);
  const std::string gap = fmt::format("{}{:.1f} points {} {}", pooled, std::abs(result.drop) * 100,
                                      result.drop > 0 ? "below" : "above", baseline);
  if (result.verdict == GateVerdict::regression)
    return {result.verdict, fmt::format("{} ({})", gap, format_p_value(result.p))};
  const double bound = std::max(0.0, result.upper_bound) * 100;
  if (result.verdict == GateVerdict::pass)
    return {result.verdict,
            fmt::format("{}; any drop on these questions is under {:.1f} points", gap, bound)};
  return {result.verdict,
          fmt::format("{}; that may be noise ({}), but a drop of {:.1f} points is not excluded", gap,
                      format_p_value(result.p), bound)};
}

// Only the baseline's score is left, so a drop of under half the margin passes, one beyond three standard
// deviations fails, and any other is in doubt. Passes of other commits, as after a rebase, fail nothing.
std::pair<GateVerdict, std::string> Judge::against_lost_baseline(Run& run) const {
  const std::optional<double> score = reference_.lost_baseline->accuracy;
  if (!score) return {GateVerdict::inconclusive, "but none of its baseline's runs can be read"};
  const bool foreign = reference_.lost_baseline->of_other_commits;
  if (!foreign) run.gate.baseline_accuracy = score;
  const std::string baseline =
      foreign ? fmt::format(
                    "the {:.3f} of passes that are of no ancestor of this commit; `baseline pin` or `accept` "
                    "sets a baseline",
                    *score)
              : fmt::format("the baseline's {:.3f}, whose answers cannot be read", *score);
  const double drop = *score - run.tally.accuracy.value_or(0);
  if (run.stopped_early) return {GateVerdict::inconclusive, "against " + baseline};
  if (drop > 3 * score_difference_noise(run.tally.answered))
    return {foreign ? GateVerdict::inconclusive : GateVerdict::regression,
            surely_below(*score, run.tally) + baseline};
  return {foreign || drop < settings_.margin / 2 ? GateVerdict::pass : GateVerdict::inconclusive,
          "against " + baseline};
}

void Judge::conclude(Run& run, std::span<const Answer> answers) const {
  std::vector<std::pair<GateVerdict, std::string>> findings;
  if (paired_) findings.push_back(against_baseline(run, answers));
  if (floor_)
    findings.insert(findings.begin(),
                    against_floor(run, answers, paired_ && findings[0].first == GateVerdict::regression));
  if (!paired_ && !rows_.empty() && reference_.lost_baseline) findings.push_back(against_lost_baseline(run));
  run.gated = floor_ || paired_ || (!findings.empty() && !reference_.lost_baseline->of_other_commits);
  if (!run.gated) findings.push_back(without_a_gate(run.tally));
  const bool fails =
      std::ranges::count(findings, GateVerdict::regression, &std::pair<GateVerdict, std::string>::first) > 0;
  if (!fails && run.tally.damaged() * 2 > run.tally.answered && !expects_damage(rules_, reference_))
    findings.emplace_back(GateVerdict::regression,
                          fmt::format("and {} of the replies are damaged text", run.tally.damaged()));
  run.gate.floor = least_accuracy_;

  GateVerdict worst = run.stopped_early ? GateVerdict::inconclusive : GateVerdict::pass;
  for (const auto& finding : findings) worst = std::max(worst, finding.first);
  Strings parts{describe_score(run.tally)};
  for (const auto& [verdict, text] : findings) {
    if (verdict == worst && !text.empty()) parts.push_back(text);
  }
  run.outcome = worst == GateVerdict::pass         ? Outcome::kPass
                : worst == GateVerdict::regression ? Outcome::kAccuracyRegression
                                                   : Outcome::kInconclusive;
  run.gate.launch_again = run.gate.launch_again && run.outcome == Outcome::kInconclusive;
  run.reason = rows_.empty() ? "the stack serves; no question was asked" : join(parts, ", ");
  if (run.stopped_early) {
    run.reason += fmt::format("; stopped after {} of {} questions", run.tally.answered, run.tally.planned);
  } else if (!run.gated && !rows_.empty()) {
    run.reason += "; ungated, with no floor and no baseline";
  }
  if (const std::string extraction = extraction_hint(run.tally);
      worst != GateVerdict::pass && !extraction.empty())
    run.reason += "; " + extraction;
}

}  // namespace evalbisect
