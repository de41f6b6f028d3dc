#include "report/bisection.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/chance.h"
#include "base/unicode.h"
#include "report/comparison_report.h"

namespace evalbisect {
namespace {

std::string point_noun(const std::string& over) { return over.substr(0, over.size() - 1); }

// A probe that asks too few questions to be read as good or bad may still have a fingerprint.
std::string run_text(const RunEvidence& run, bool by_fingerprint) {
  const bool shows_distance = run.distance && (by_fingerprint || run.reading == Reading::kNoEvidence);
  std::string text = shows_distance && run.reading == Reading::kNoEvidence
                         ? "fingerprint"
                         : replace_all(name_of(run.reading), "_", " ");
  if (shows_distance)
    text += fmt::format(" {:.2g} from the good end (limit {:.2g})", *run.distance, run.limit.value_or(0));
  if (run.answered > 0) text += fmt::format(" {}/{}", run.correct, run.answered);
  const bool scored = run.outcome == Outcome::kPass || run.outcome == Outcome::kAccuracyRegression ||
                      run.outcome == Outcome::kInconclusive;
  if (!scored) text += " (" + name_of(run.outcome) + ")";
  for (const std::string& commit : run.reverted) text += " without " + short_commit(commit);
  return run.stored ? "stored: " + text : text;
}

// "good 31/32, bad 0/16, bad (crashed)", or for many runs "good 9 times, bad 4 times".
std::string runs_text(const PointEvidence& point, bool by_fingerprint) {
  constexpr size_t kMostListed = 6;
  Strings parts;
  std::map<std::string, size_t> counts;
  for (const RunEvidence& run : point.runs) {
    const bool only_fingerprint = run.distance && run.reading == Reading::kNoEvidence;
    ++counts[(only_fingerprint ? "fingerprint" : replace_all(name_of(run.reading), "_", " ")) +
             (run.reverted.empty() ? "" : " with a revert")];
    parts.push_back(run_text(run, by_fingerprint));
  }
  if (parts.size() > kMostListed) {
    parts.clear();
    for (const auto& [reading, count] : counts) parts.push_back(reading + " " + count_of(count, "time"));
  }
  if (point.ci_passed > 0) parts.push_back(fmt::format("CI: {} passed", point.ci_passed));
  if (point.ci_failed > 0) parts.push_back(fmt::format("CI: {} failed", point.ci_failed));
  return join(parts, ", ");
}

std::string points_text(double accuracy) { return fmt::format("{:.1f} points", 100 * accuracy); }

void add_causes(Document& document, const BisectResult& result) {
  if (result.causes.size() > 1 || result.unexplained) {
    std::vector<Strings> rows;
    rows.reserve(result.causes.size());
    for (const Cause& cause : result.causes) {
      rows.push_back({suspects_text(cause.candidates), cause.drop ? points_text(*cause.drop) : "",
                      cause.share ? format_share(*cause.share) : "", format_chance(cause.confidence),
                      one_line(cause.subject, 60)});
    }
    if (result.unexplained)
      rows.push_back({"still unexplained", points_text(*result.unexplained), "", "", ""});
    document.heading("Each cause and its share", 3)
        .table({"cause", "drop", "share", "confidence", "subject"}, std::move(rows));
  }
  if (const auto& inside = result.dependency) {
    document.fact(inside->name, inside->repo);
    if (inside->proof && inside->culprit && result.culprit && result.source.empty())
      document.fact("its proof", short_commit(*inside->culprit) + " was launched beside its parent" +
                                     proof_text(*inside->proof));
  }
  if (!result.packages.empty())
    document.heading("Packages that differ", 3).append(differences_table(result.packages));
}

void add_slide(Document& document, const BisectResult& result) {
  if (result.curve.empty()) return;
  std::vector<Strings> rows;
  const auto [lowest, highest] = std::ranges::minmax(result.curve, {}, &CurvePoint::accuracy);
  for (const CurvePoint& point : result.curve) {
    const double height = (point.accuracy - lowest.accuracy) / (highest.accuracy - lowest.accuracy);
    rows.push_back({std::to_string(point.position), short_commit(point.point),
                    fmt::format("{:.3f}", point.accuracy), std::string(1 + std::lround(30 * height), '#')});
  }
  document.heading("The slide", 3).table({"from the good end", "at", "accuracy", ""}, std::move(rows));
}

void add_stage_evidence(Document& document, const BisectResult& result, const SearchStage& stage,
                        const Verdict& verdict) {
  document.heading(
      fmt::format("Evidence: {}{}, good {}, bad {}", count_of(stage.size, point_noun(stage.over)),
                  stage.source.empty() ? "" : " of " + stage.source, short_commit(stage.good),
                  short_commit(stage.bad)),
      3);
  const bool has_rivals = verdict.finding != Finding::kCulprit;  // A culprit has its confidence instead.
  std::vector<Strings> rows;
  for (const PointEvidence& point : stage.evidence) {
    const bool suspect = std::ranges::count(verdict.suspects, point.point) > 0;
    rows.push_back({suspect ? "*" : "", short_commit(point.point),
                    runs_text(point, result.symptom.kind == "drift"), one_line(point.subject, 60)});
    if (has_rivals) rows.back().push_back(suspect ? format_chance(point.probability) : "");
  }
  Strings header{"", point_noun(stage.over), "runs (right/answered)", "subject"};
  if (has_rivals) header.emplace_back("chance");
  document.table(std::move(header), std::move(rows));
  for (const PointEvidence& point : stage.evidence) {
    const auto skipped = std::ranges::find(point.runs, Reading::kUntestable, &RunEvidence::reading);
    if (skipped != point.runs.end()) document.item(short_commit(point.point) + ": " + skipped->reason);
  }
}

void add_outside_changes(Document& document, const BisectResult& result) {
  document.heading("What changed outside the code", 3);
  if (!result.last_passing_run) {
    document.paragraph("The store has no passing run of this recipe to compare with.");
  } else if (result.outside_changes.empty()) {
    document.paragraph("Nothing that is recorded differs from the last passing run, " +
                       *result.last_passing_run +
                       ". Look at what the build fetches, the weights, the machine and its network.");
  } else {
    document.paragraph("Since the last passing run, " + *result.last_passing_run + ":")
        .append(differences_table(result.outside_changes));
  }
}

void add_reply_pairs(Document& document, const BisectResult& result) {
  if (!result.samples.empty()) document.heading("Replies before and after", 3);
  for (const ReplyPair& pair : result.samples) {
    document.code(fmt::format("question: {}\nexpected: {}\nbefore:   {}\nafter:    {}",
                              one_line(pair.question, 200), pair.gold, one_line(pair.before, 300),
                              one_line(pair.after, 300)));
  }
}

}  // namespace

Document search_evidence(const BisectResult& result, const Verdict& verdict) {
  Document document;
  for (const std::string& note : result.notes) document.item(note);
  if (verdict.blames() && result.symptom.steered && result.symptom.kind == "accuracy")
    document.item("fingerprints only chose the commits to try; the verdict rests on accuracy");
  if (verdict.blames() && result.verdict <= SearchVerdict::kRange) add_causes(document, result);
  if (verdict.finding == Finding::kGradual) add_slide(document, result);
  for (const SearchStage& stage : result.stages) add_stage_evidence(document, result, stage, verdict);
  if (verdict.finding == Finding::kEnvironment) add_outside_changes(document, result);
  if (!verdict.suspects.empty()) add_reply_pairs(document, result);
  return document;
}

Document bisection_report(const BisectResult& result) {
  const Verdict verdict = search_verdict(result);
  return verdict_document(verdict).append(search_evidence(result, verdict));
}

Document forecast_report(const BisectForecast& forecast) {
  constexpr size_t kLikeliest = 5;
  Document document;
  const std::string noun = point_noun(forecast.over);
  document.heading(fmt::format("Would search {} for a {}", count_of(forecast.range.size(), noun),
                               forecast.fix ? "fix" : "break"));
  document.fact("good", forecast.good).fact("bad", forecast.bad);
  document.fact("known",
                fmt::format("{}, {}, {}", count_of(forecast.stored_runs, "stored run"),
                            count_of(forecast.ci_results, "CI result"),
                            count_of(forecast.finished_launches, "finished launch", "finished launches")));
  document.fact("launches", fmt::format("about {}, if the fault is clear and steady", forecast.launches));
  document.fact("builds",
                forecast.distinct_builds == 0
                    ? "none"
                    : fmt::format("about {}, of {} in the range", forecast.builds, forecast.distinct_builds));
  document.fact("time", forecast.seconds ? "about " + format_duration(*forecast.seconds)
                                         : "unknown until this recipe has run once");
  for (const std::string& note : forecast.notes) document.item(note);

  std::vector<PointEvidence> ranked = forecast.range;
  std::ranges::stable_sort(ranked, std::greater{}, &PointEvidence::probability);
  if (ranked.empty() || ranked.front().probability < 1.01 * ranked.back().probability) return document;
  ranked.resize(std::min(ranked.size(), kLikeliest));
  std::vector<Strings> rows;
  rows.reserve(ranked.size());
  for (const PointEvidence& point : ranked) {
    rows.push_back(
        {short_commit(point.point), format_chance(point.probability), one_line(point.subject, 70)});
  }
  return document.heading("Likeliest", 3).table({noun, "chance", "subject"}, std::move(rows));
}

}  // namespace evalbisect
