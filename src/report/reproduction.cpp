#include "report/reproduction.h"

#include <fmt/format.h>

#include "base/chance.h"
#include "report/comparison_report.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

Strings before_after_row(const std::string& label, const Run& run) {
  const Tally& tally = run.tally;
  const std::string code = !run.candidate.empty() ? run.candidate
                           : run.base             ? short_commit(*run.base)
                                                  : "unknown";
  return {label, code, name_of(run.outcome),
          tally.planned == 0 ? "not asked"
                             : fmt::format("{} of {}{}", tally.correct, tally.answered,
                                           run.stopped_early ? ", stopped early" : ""),
          tally.accuracy ? fmt::format("{:.2f}%", *tally.accuracy * 100) : ""};
}

void add_differences(Document& document, const Reproduction& result) {
  if (!result.original) return;
  if (result.differences.empty()) {
    document.paragraph("No difference from the recorded machine was found.");
    return;
  }
  document.paragraph("How this machine differs:").append(differences_table(result.differences));
}

}  // namespace

std::string reproduction_headline(const Reproduction& result) {
  if (result.runs.empty()) return "Nothing was run";
  if (!result.original) return "The pasted command was run";
  const bool passed_then = result.original->outcome == Outcome::kPass;
  const std::string rate =
      result.runs.size() < 2
          ? ""
          : fmt::format(" in {} of {} (95% interval: {} to {})", result.came_back,
                        count_of(result.measured, "launch", "launches"),
                        format_share(result.rate_interval.first), format_share(result.rate_interval.second));
  switch (result.verdict) {
    case ReproVerdict::kReproduced:
      return (passed_then ? "It passed again" : "The same symptom came back") + rate;
    case ReproVerdict::kNotReproduced:
      return "The symptom did not come back" + (rate.empty() ? "" : ": it showed" + rate);
    case ReproVerdict::kOtherSymptom:
      return passed_then ? "The recorded run passed, and this one failed"
                         : "It failed, but with another symptom";
    default:
      return "No verdict on whether the symptom comes back";
  }
}

Document reproduction_report(const Reproduction& result, std::span<const Answer> answers) {
  Document document;
  document.heading(reproduction_headline(result));
  if (result.original) {
    const Run& original = *result.original;
    document.fact("recorded",
                  fmt::format("{}, {}: {}", original.id, name_of(original.outcome), original.reason));
  }
  for (const std::string& note : result.notes) document.fact("note", note);
  if (result.original && !result.runs.empty()) {
    std::vector<Strings> rows{before_after_row(result.other_code ? "before" : "recorded", *result.original)};
    for (const Run& run : result.runs)
      rows.push_back(before_after_row(result.other_code ? "after" : "here", run));
    document.table({"", "commit", "outcome", "right", "accuracy"}, std::move(rows));
  }
  add_differences(document, result);
  if (result.runs.empty()) return document.paragraph("These commands would run:").code(result.commands);
  return document.append(summarise_run(result.runs[result.shown], answers));
}

Json reproduction_json(const Reproduction& result) {
  Json object = result.runs.empty() ? Json{{"commands", result.commands}} : Json(result.runs[result.shown]);
  Json& repro = object["repro"];
  repro["of"] = result.original ? Json(result.original->id) : Json();
  repro["verdict"] = result.verdict;
  repro["came_back"] = result.came_back;
  repro["measured"] = result.measured;
  repro["rate"] =
      result.measured > 0 && result.original ? Json(1.0 * result.came_back / result.measured) : Json();
  repro["rate_interval"] = result.rate_interval;
  repro["runs"] = Json::array();
  for (const Run& run : result.runs) repro["runs"].push_back({{"run", run.id}, {"outcome", run.outcome}});
  repro["differences"] = result.differences;
  repro["notes"] = result.notes;
  return object;
}

}  // namespace evalbisect
