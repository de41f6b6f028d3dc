#include "report/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/chance.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kSymptomCharacters = 240, kSubjectCharacters = 60, kAlikeCellsNamed = 3;

std::string symptom_text(const SearchSymptom& symptom) {
  std::string text = replace_all(symptom.kind, "_", " ");
  if (symptom.kind == "accuracy") {
    if (!symptom.drop) return "";
    text = fmt::format("accuracy falls by about {:.1f} points", 100 * *symptom.drop);
  }
  if (symptom.onset > 0) text += " after " + count_of(symptom.onset, "answer");
  return symptom.error.empty() ? text : text + ": " + one_line(symptom.error, kSymptomCharacters);
}

std::string rate_text(const SearchSymptom& symptom) {
  if (!symptom.intermittent) return "";
  return fmt::format("; intermittent, in {} of {} launches that have the fault", symptom.showed,
                     symptom.exposed);
}

std::string cost_text(const BisectResult& result) {
  std::string text = count_of(result.launches, "launch", "launches");
  if (result.resumed_launches > 0) text += fmt::format(" ({} from earlier calls)", result.resumed_launches);
  text += ", " + count_of(result.questions, "question");
  if (result.builds > 0) text += ", " + count_of(result.builds, "build");
  return text + ", " + format_duration(result.seconds);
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

Finding finding_of(const BisectResult& result) {
  if (result.verdict <= SearchVerdict::kRange)
    return result.verdict == SearchVerdict::kCulprit ? Finding::kCulprit : Finding::kRange;
  if (result.verdict == SearchVerdict::kInconclusive) return Finding::kUndecided;
  if (result.verdict == SearchVerdict::kGradual) return Finding::kGradual;
  if (result.sick_machine) return Finding::kMachine;
  if (result.verdict == SearchVerdict::kNotReproduced) return Finding::kNotReproduced;
  return result.symptom.intermittent ? Finding::kFlaky : Finding::kEnvironment;
}

std::string blamed_text(const BisectResult& result) {
  if (result.dependency && (!result.culprit || !result.source.empty()))
    return dependency_text(*result.dependency);
  const std::string where = result.source.empty() ? "" : " in " + result.source;
  Strings causes;
  for (const Cause& cause : result.causes) {
    causes.push_back(suspects_text(cause.candidates) +
                     (cause.subject.empty() ? "" : " (" + one_line(cause.subject, kSubjectCharacters) + ")"));
  }
  const std::string own =
      causes.size() > 1 ? join(causes, " and ") + where
      : result.culprit  ? std::string(trim(short_commit(*result.culprit) + where + " " + result.subject))
                        : suspects_text(result.candidates) + where;
  return result.dependency ? own + "; with " + dependency_text(*result.dependency) : own;
}

std::string search_headline(Finding finding, const BisectResult& result) {
  switch (finding) {
    case Finding::kCulprit:
    case Finding::kRange:
      return (result.fix                 ? "Fixed by "
              : result.causes.size() > 1 ? "Culprits: "
                                         : "Culprit: ") +
             blamed_text(result);
    case Finding::kGradual:
      return "No culprit: accuracy slides over many commits, and no one of them is to blame";
    case Finding::kMachine:
      return "No culprit: the machine " + *result.sick_machine + " is at fault";
    case Finding::kNotReproduced:
      return "No culprit: the failure was not reproduced";
    case Finding::kFlaky:
      return "No culprit: the failure comes and goes on the good end too";
    case Finding::kEnvironment:
      return "No culprit: the good end fails today, so something outside the code changed, or it never was "
             "good";
    default:
      return result.candidates.empty()
                 ? "No culprit yet"
                 : "No culprit yet; so far it looks like " + suspects_text(result.candidates);
  }
}

std::string search_grounds(Finding finding, const BisectResult& result) {
  if (finding == Finding::kNotReproduced && result.symptom.smallest_drop) {
    return fmt::format("{}; a drop of {:.1f} points or more is ruled out", result.reason,
                       100 * *result.symptom.smallest_drop);
  }
  if (finding > Finding::kRange) return result.reason;
  std::string text = finding == Finding::kRange ? result.reason
                     : result.fix               ? "it passes and the one before it fails"
                                                : "it fails and the one before it passes";
  if (result.proof && finding == Finding::kCulprit) text += proof_text(*result.proof);
  text += "; confidence " + format_chance(result.confidence);
  if (result.dependency && result.culprit && result.source.empty())
    text +=
        fmt::format(", and {} in {}", format_chance(result.dependency->confidence), result.dependency->name);
  if (result.unexplained)
    text += fmt::format("; {:.1f} points are still unexplained", 100 * *result.unexplained);
  if (result.symptom.kind == "drift")
    text += "; by fingerprints alone, which show a change but not that it does harm";
  return text;
}

// The first line that was searched, which holds the others.
std::string range_text(const BisectResult& result) {
  if (result.stages.empty()) return "";
  const SearchStage& stage = result.stages.front();
  return fmt::format("{}, from the {} end {} to {}",
                     count_of(stage.size, stage.over.substr(0, stage.over.size() - 1)),
                     result.fix ? "bad" : "good", short_commit(result.fix ? stage.bad : stage.good),
                     short_commit(result.fix ? stage.good : stage.bad));
}

void advise(Verdict& verdict, const BisectResult& result) {
  if (verdict.blames()) {
    if (result.reproduce) verdict.commands.push_back(*result.reproduce);
    if (result.revert) verdict.commands.push_back(*result.revert);
    const std::string revert = result.causes.size() > 1 ? "revert them together:" : "revert it:";
    verdict.advice = result.reproduce && result.revert ? "Next, see it fail, then " + revert
                     : result.revert                   ? "Next, " + revert
                     : result.reproduce                ? "Next, see it fail:"
                                                       : "";
  } else if (verdict.finding == Finding::kMachine) {
    verdict.advice = "Next, check that machine, or take it out of the recipe's runner.";
  } else if (result.next) {
    verdict.commands = {*result.next};
    verdict.advice = verdict.finding == Finding::kUndecided ? "Next, see what stands in the way:"
                     : verdict.finding == Finding::kFlaky || verdict.finding == Finding::kNotReproduced
                         ? "Next, measure how often it fails:"
                         : "Next, see what differs:";
  } else if (verdict.finding == Finding::kUndecided) {
    verdict.advice =
        "Next, run the same command again, with a larger budget if it ran out. It goes on from here.";
  }
}

std::string cells_text(const Triage& triage) {
  Strings alike;
  for (size_t i = 1; i < std::min(triage.cells.size(), kAlikeCellsNamed + 1); ++i)
    alike.push_back(triage.cells[i].cell);
  if (triage.cells.size() > kAlikeCellsNamed + 1)
    alike.push_back(fmt::format("and {} more", triage.cells.size() - kAlikeCellsNamed - 1));
  return triage.failure.cell +
         (alike.empty() ? "" : "; failing alike, and not searched: " + join(alike, "; "));
}

std::string since_text(const Triage& triage) {
  const auto night = [](const std::string& started, const std::string& tested) {
    return started.substr(0, 10) + (tested.empty() ? "" : " at " + short_commit(tested));
  };
  std::string text = night(triage.failure.started, triage.failure.base.value_or(triage.failure.candidate));
  if (const auto& pass = triage.last_pass) {
    if (!pass->then_failed.empty()) text = night(pass->then_failed, pass->then_tested);
    text += (pass->had_known_fault ? "; it last had only its known fault on " : "; it last passed on ") +
            night(pass->started, pass->tested);
  }
  return triage.known ? text + "; already triaged, so nothing more was launched" : text;
}

// A fault may need a change in each of several repositories, and then each has a search.
Verdict verdict_of_searches(const Triage& triage) {
  Verdict verdict = search_verdict(*triage.bisect);
  if (!verdict.blames() && verdict.finding != Finding::kUndecided) return verdict;
  for (const BisectResult& other : triage.other_searches) {
    Verdict more = search_verdict(other);
    if (!more.blames()) continue;
    if (!verdict.blames()) {
      verdict = std::move(more);
      verdict.headline += "; it also needs a change elsewhere, which was not found";
      continue;
    }
    std::ranges::copy(more.suspects, std::back_inserter(verdict.suspects));
    if (!contains(verdict.headline, blamed_text(other)))
      verdict.headline += "; together with " + blamed_text(other);
  }
  return verdict;
}

Verdict verdict_without_search(const Triage& triage) {
  const FailureCause cause = triage.cause.value_or(FailureCause::kUnknown);
  const SearchVerdict narrowed = triage.narrow ? triage.narrow->verdict : SearchVerdict::kInconclusive;
  if (cause == FailureCause::kFlaky) {
    return {
        .finding = Finding::kFlaky,
        .headline = "No culprit: the failure did not come back",
        .grounds =
            "the same commit, image and questions were launched again, and none of those launches had it"};
  }
  // Narrowing launches both recipes again, and may find that they do not differ after all.
  if (cause == FailureCause::kRecipe &&
      (narrowed == SearchVerdict::kCulprit || narrowed == SearchVerdict::kInconclusive)) {
    return {
        .finding = Finding::kRecipe,
        .headline = narrowed == SearchVerdict::kCulprit
                        ? "Culprit: the recipe's change " + join(triage.narrow->changes, ", ")
                        : "Culprit: a change to the recipe",
        .grounds = "on the same code and image, the new recipe fails and the last one to pass still passes"};
  }
  if (cause == FailureCause::kEnvironment) {
    return {.finding = Finding::kEnvironment,
            .headline = "No culprit: what last passed now fails, so look outside the code and the image",
            .grounds = "the commit and the image are those of the last pass"};
  }
  return {.headline = triage.finished ? "No culprit was found" : "No culprit yet",
          .grounds = cause == FailureCause::kRecipe ? triage.narrow->reason
                     : triage.evidence.empty()      ? ""
                                                    : triage.evidence.back()};
}

void advise(Verdict& verdict, const Triage& triage) {
  const bool comes_and_goes =
      verdict.finding == Finding::kFlaky || verdict.finding == Finding::kNotReproduced;
  const bool lies_outside = verdict.finding == Finding::kEnvironment || verdict.finding == Finding::kGradual;
  if (comes_and_goes) {
    verdict.advice = "Next, measure how often it fails:";
    verdict.commands = {triage.repro + " --repeat 10"};
  } else if (lies_outside && triage.last_pass) {
    verdict.advice = "Next, see what differs from the last pass:";
    verdict.commands = {triage.last_pass->compare};
  } else if (verdict.finding == Finding::kUndecided && !triage.finished) {
    verdict.advice = "The next nightly goes on with the search. Until then, see it fail:";
    verdict.commands = {triage.repro};
  } else if (verdict.finding != Finding::kMachine && (!verdict.blames() || verdict.commands.empty())) {
    verdict.advice = "Next, see it fail:";
    verdict.commands = {triage.repro};
  }
}

}  // namespace

std::string suspects_text(const Strings& points) {
  if (points.size() == 1) return short_commit(points[0]);
  return fmt::format("one of the {} from {} to {}", points.size(), short_commit(points.front()),
                     short_commit(points.back()));
}

std::string proof_text(const Proof& proof) {
  constexpr std::array kReverts{"", "; a revert does not apply to the bad end, which may have a second cause",
                                "; a revert cures it", "; a revert alone does NOT cure the bad end"};
  Strings how;
  if (proof.clean_builds) how.emplace_back("clean builds");
  if (proof.same_machine) how.emplace_back("one machine");
  if (proof.both_orders) how.emplace_back("both orders");
  return (how.empty() ? "" : " (" + join(how, ", ") + ")") +
         (proof.revert == RevertTest::kCures && !proof.explains_drop
              ? "; a revert wins back its share of the drop, and no more"
              : kReverts.at(static_cast<size_t>(proof.revert)));
}

Verdict search_verdict(const BisectResult& result) {
  const Finding finding = finding_of(result);
  Verdict verdict{.finding = finding,
                  .headline = search_headline(finding, result),
                  .cell = result.cell,
                  .since = range_text(result),
                  .grounds = search_grounds(finding, result),
                  .cost = cost_text(result)};
  if (finding != Finding::kNotReproduced) verdict.symptom = symptom_text(result.symptom);
  if (verdict.blames() || finding == Finding::kUndecided) verdict.suspects = result.candidates;
  if (verdict.blames()) {
    verdict.symptom += rate_text(result.symptom);
    if (const size_t subject = result.merge.find(' '); subject != std::string::npos)
      verdict.merge = short_commit(result.merge.substr(0, subject)) + result.merge.substr(subject);
    for (const Cause& cause : result.causes) {
      if (cause.candidates != result.candidates)
        std::ranges::copy(cause.candidates, std::back_inserter(verdict.suspects));
    }
    if (result.dependency)
      std::ranges::copy(result.dependency->candidates, std::back_inserter(verdict.suspects));
  }
  advise(verdict, result);
  return verdict;
}

Verdict triage_verdict(const Triage& triage) {
  Verdict verdict = triage.bisect ? verdict_of_searches(triage) : verdict_without_search(triage);
  if (verdict.finding == Finding::kNotReproduced) {
    verdict.finding = Finding::kFlaky;
    verdict.headline = triage.confirmed ? "No culprit: the failure came back once, but not in the search"
                                        : "No culprit: the failure did not come back";
  }
  if (verdict.finding == Finding::kUndecided && triage.finished)
    verdict.headline = replace_all(verdict.headline, "No culprit yet", "No culprit was found");
  verdict.cell = cells_text(triage);
  verdict.symptom = fmt::format("{}: {}{}", name_of(triage.failure.outcome),
                                one_line(triage.failure.reason, kSymptomCharacters),
                                verdict.blames() && triage.bisect ? rate_text(triage.bisect->symptom) : "");
  verdict.since = since_text(triage);
  if (verdict.blames() && triage.last_pass && triage.last_pass->had_known_fault)
    verdict.grounds = "leaving the known fault aside, " + verdict.grounds;
  const bool narrowed = triage.narrow && triage.narrow->verdict == SearchVerdict::kCulprit;
  if (narrowed && verdict.finding != Finding::kRecipe && verdict.finding != Finding::kFlaky &&
      verdict.finding != Finding::kMachine)
    verdict.needs = triage.narrow->reason;
  verdict.cost.clear();
  verdict.report = triage.report;
  advise(verdict, triage);
  return verdict;
}

Document verdict_document(const Verdict& verdict) {
  Document document;
  document.heading(verdict.headline)
      .fact("merged by", verdict.merge)
      .fact("cell", verdict.cell)
      .fact("symptom", verdict.symptom)
      .fact(verdict.cost.empty() ? "since" : "searched", verdict.since)
      .fact(verdict.blames() ? "proof" : "why", verdict.grounds)
      .fact("narrowed", verdict.needs)
      .fact("cost", verdict.cost)
      .fact("evidence", verdict.report);
  if (!verdict.advice.empty()) document.paragraph(verdict.advice);
  if (!verdict.commands.empty()) document.code(join(verdict.commands, "\n"));
  return document;
}

}  // namespace evalbisect
