#include "report/bisection.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/unicode.h"
#include "report/comparison_report.h"

namespace evalbisect {
namespace {

// Rounded down, and never certainty.
std::string search_percent(double share) {
  return fmt::format("{:.1f}%", std::min(99.9, std::floor(share * 1000) / 10));
}

std::string point_noun(const std::string& over) { return over.substr(0, over.size() - 1); }

std::string suspects_text(const Strings& points) {
  if (points.size() == 1) return short_commit(points[0]);
  return fmt::format("one of the {} from {} to {}", points.size(), short_commit(points.front()),
                     short_commit(points.back()));
}

std::string symptom_text(const SearchSymptom& symptom) {
  std::string text = replace_all(symptom.kind, "_", " ");
  if (symptom.kind == "accuracy") {
    if (!symptom.drop) return "";
    text = fmt::format("accuracy falls by about {:.1f} points", 100 * *symptom.drop);
  }
  if (symptom.onset > 0) text += " after " + count_of(symptom.onset, "answer");
  return symptom.error.empty() ? text : text + ": " + symptom.error;
}

std::string evidence_text(const SearchSymptom& symptom) {
  if (symptom.kind == "drift") return "fingerprints alone, which show a change but not that it does harm";
  if (symptom.kind != "accuracy") return "";
  return symptom.steered ? "accuracy; fingerprints only chose the commits to try" : "accuracy";
}

std::string cost_text(const BisectResult& result) {
  std::string text = count_of(result.launches, "launch", "launches");
  if (result.resumed_launches > 0) text += fmt::format(" ({} from earlier calls)", result.resumed_launches);
  text += ", " + count_of(result.questions, "question");
  if (result.builds > 0) text += ", " + count_of(result.builds, "build");
  return text + ", " + format_duration(result.seconds);
}

// "good 31/32, bad 0/16, bad (crashed)", or for many runs "good 9 times, bad 4 times".
std::string runs_text(const PointEvidence& point) {
  constexpr size_t kMostListed = 6;
  Strings parts;
  std::map<std::string, size_t> counts;
  for (const RunEvidence& run : point.runs) {
    std::string text = replace_all(name_of(run.reading), "_", " ");
    ++counts[text + (run.reverted.empty() ? "" : " with a revert")];
    if (run.answered > 0) text += fmt::format(" {}/{}", run.correct, run.answered);
    const bool scored = run.outcome == Outcome::kPass || run.outcome == Outcome::kAccuracyRegression ||
                        run.outcome == Outcome::kInconclusive;
    if (!scored) text += " (" + name_of(run.outcome) + ")";
    for (const std::string& commit : run.reverted) text += " without " + short_commit(commit);
    parts.push_back(run.stored ? "stored: " + text : text);
  }
  if (parts.size() > kMostListed) {
    parts.clear();
    for (const auto& [reading, count] : counts) parts.push_back(reading + " " + count_of(count, "time"));
  }
  if (point.ci_passed > 0) parts.push_back(fmt::format("CI: {} passed", point.ci_passed));
  if (point.ci_failed > 0) parts.push_back(fmt::format("CI: {} failed", point.ci_failed));
  return join(parts, ", ");
}

std::string proof_text(const Proof& proof) {
  constexpr std::array kReverts{"a revert was not tried", "a revert does not apply to the bad end",
                                "the bad end is cured by a revert",
                                "a revert alone does NOT cure the bad end"};
  return fmt::format("it and its parent were launched{}{}{}; {}", proof.clean_builds ? " from clean" : "",
                     proof.same_machine ? " on one machine" : "", proof.both_orders ? ", in both orders" : "",
                     proof.revert == RevertTest::kCures && !proof.explains_drop
                         ? "a revert wins back its share of the drop, and no more"
                         : kReverts.at(static_cast<size_t>(proof.revert)));
}

std::string points_text(double accuracy) { return fmt::format("{:.1f} points", 100 * accuracy); }

void add_causes(Document& document, const BisectResult& result) {
  if (result.causes.size() > 1 || result.unexplained) {
    std::vector<Strings> rows;
    rows.reserve(result.causes.size());
    for (const Cause& cause : result.causes) {
      rows.push_back({suspects_text(cause.candidates), cause.drop ? points_text(*cause.drop) : "",
                      cause.share ? fmt::format("{:.0f}%", 100 * *cause.share) : "",
                      search_percent(cause.confidence), one_line(cause.subject, 60)});
    }
    if (result.unexplained)
      rows.push_back({"still unexplained", points_text(*result.unexplained), "", "", ""});
    document.heading("Each cause and its share", 3)
        .table({"cause", "drop", "share", "confidence", "subject"}, std::move(rows));
  }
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

void add_stage_evidence(Document& document, const BisectResult& result, const SearchStage& stage) {
  document.heading(
      fmt::format("Evidence: {}{}, good {}, bad {}", count_of(stage.size, point_noun(stage.over)),
                  stage.source.empty() ? "" : " of " + stage.source, short_commit(stage.good),
                  short_commit(stage.bad)),
      3);
  std::vector<Strings> rows;
  for (const PointEvidence& point : stage.evidence) {
    const bool suspect =
        std::ranges::count(result.candidates, point.point) > 0 ||
        (result.dependency && std::ranges::count(result.dependency->candidates, point.point) > 0);
    rows.push_back({suspect ? "*" : "", short_commit(point.point), runs_text(point),
                    suspect ? search_percent(point.probability) : "", one_line(point.subject, 60)});
  }
  document.table({"", point_noun(stage.over), "runs (right/answered)", "chance", "subject"}, std::move(rows));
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

std::string dependency_text(const Dependency& found) {
  std::string text = found.name + (found.version.empty() ? "" : " " + found.version);
  if (found.culprit)
    return std::string(trim(fmt::format("{} at {} {}", text, short_commit(*found.culprit), found.subject)));
  const bool says_more = !found.candidates.empty() && found.candidates != Strings{found.version} &&
                         found.candidates != Strings{found.name};
  return says_more ? text + ", " + (found.candidates.size() == 1 ? "perhaps " : "") +
                         suspects_text(found.candidates)
                   : text;
}

std::string own_headline(const BisectResult& result) {
  const std::string label = result.fix ? "Fixed by" : "Culprit:";
  const std::string where = result.source.empty() ? "" : " in " + result.source;
  if (result.sick_machine && result.causes.empty() && result.verdict != SearchVerdict::kInconclusive)
    return "The machine " + *result.sick_machine + " is at fault, and no commit";
  if (result.causes.size() > 1) {
    Strings names;
    for (const Cause& cause : result.causes) names.push_back(suspects_text(cause.candidates));
    return (result.fix ? "Fixed by " : "Culprits: ") + join(names, " and ");
  }
  switch (result.verdict) {
    case SearchVerdict::kGradual:
      return "Gradual: accuracy slides over many commits, and no one of them is to blame";
    case SearchVerdict::kCulprit:
      return std::string(
          trim(fmt::format("{} {} {}", label, short_commit(*result.culprit) + where, result.subject)));
    case SearchVerdict::kRange:
      return label + " " + suspects_text(result.candidates) + where;
    case SearchVerdict::kNotReproduced:
      return "Not reproduced: nothing is blamed";
    case SearchVerdict::kGoodEndFails:
      return result.symptom.intermittent
                 ? "The fault comes and goes on the good end too: nothing is blamed"
                 : "The good end fails today: something outside the code changed, or it never was good";
    case SearchVerdict::kInconclusive:
      break;
  }
  return result.candidates.empty() ? "Inconclusive"
                                   : "Inconclusive; so far, " + suspects_text(result.candidates);
}

}  // namespace

std::string bisection_headline(const BisectResult& result) {
  if (!result.dependency) return own_headline(result);
  const std::string inside = dependency_text(*result.dependency);
  if (!result.culprit || !result.source.empty()) return (result.fix ? "Fixed by " : "Culprit: ") + inside;
  return own_headline(result) + "; with " + inside;
}

Document bisection_report(const BisectResult& result) {
  Document document;
  const SearchSymptom& symptom = result.symptom;
  document.heading(bisection_headline(result));
  document.fact("recipe", result.cell).fact("verdict", name_of(result.verdict) + ": " + result.reason);
  document.fact(result.fix ? "fix" : "culprit", result.culprit.value_or(""));
  document.fact("confidence", result.confidence > 0 ? search_percent(result.confidence) : "");
  document.fact("proof", result.proof ? proof_text(*result.proof) : "");
  if (const auto& inside = result.dependency) {
    document
        .fact("dependency",
              fmt::format("{}, at {}", dependency_text(*inside), search_percent(inside->confidence)))
        .fact("its repository", inside->repo)
        .fact("its proof",
              inside->proof && result.culprit && result.source.empty() ? proof_text(*inside->proof) : "");
  }
  if (result.verdict != SearchVerdict::kNotReproduced) {
    document.fact("symptom", symptom_text(symptom)).fact("rests on", evidence_text(symptom));
  } else if (symptom.smallest_drop) {
    document.fact("ruled out", fmt::format("a drop of {:.1f} points or more", 100 * *symptom.smallest_drop));
  }
  if (symptom.intermittent) {
    document.fact("intermittent",
                  fmt::format("it showed in {} of {} runs that have the fault ({:.0f}%)", symptom.showed,
                              symptom.exposed, 100 * symptom.rate.value_or(0)));
  }
  document.fact("cost", cost_text(result));
  for (const std::string& note : result.notes) document.item(note);
  add_causes(document, result);
  if (!result.packages.empty())
    document.heading("Packages that differ", 3).append(differences_table(result.packages));
  for (const SearchStage& stage : result.stages) add_stage_evidence(document, result, stage);
  if (result.verdict == SearchVerdict::kGoodEndFails) add_outside_changes(document, result);
  add_reply_pairs(document, result);
  if (result.reproduce) document.heading("To reproduce", 3).code(*result.reproduce);
  if (result.revert) document.heading("To revert", 3).code(*result.revert);
  return document;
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
        {short_commit(point.point), search_percent(point.probability), one_line(point.subject, 70)});
  }
  return document.heading("Likeliest", 3).table({noun, "chance", "subject"}, std::move(rows));
}

}  // namespace evalbisect
