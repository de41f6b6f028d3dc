#include "report/triage.h"

#include <fmt/format.h>

#include "report/bisection.h"
#include "report/comparison_report.h"
#include "report/grouping_report.h"
#include "report/narrowing.h"

namespace evalbisect {
namespace {

// A cause counts as shown only once a search has borne it out.
std::string triage_headline(const Triage& triage) {
  if (triage.bisect && triage.bisect->verdict <= SearchVerdict::kRange) {
    std::string headline = bisection_headline(*triage.bisect);
    for (const BisectResult& other : triage.other_searches) {
      const bool is_told = other.dependency && triage.bisect->dependency &&
                           other.dependency->name == triage.bisect->dependency->name;
      if (other.verdict <= SearchVerdict::kRange && !is_told)
        headline += ". It also needs this. " + bisection_headline(other);
    }
    return headline;
  }
  if (!triage.finished) return "No culprit yet; the next nightly goes on with the search";
  switch (triage.cause.value_or(FailureCause::kUnknown)) {
    case FailureCause::kFlaky:
      return "No culprit: the failure does not come back reliably";
    case FailureCause::kEnvironment:
      return "No culprit: what last passed now fails too, so look outside the code and the image";
    case FailureCause::kRecipe:
      if (triage.narrow && triage.narrow->verdict == SearchVerdict::kCulprit)
        return "Culprit: the recipe's change " + join(triage.narrow->changes, ", ");
      break;
    default:
      break;
  }
  return "No culprit was found";
}

Strings cell_names(const Triage& triage) {
  Strings names;
  for (const TriagedCell& cell : triage.cells) names.push_back(cell.cell);
  return names;
}

// The parts have headings of their own, which come below the report's.
void append_below(Document& document, const std::string& heading, const Document& part) {
  document.heading(heading, 3).append(part, 2);
}

}  // namespace

Document triage_summary(const Triage& triage) {
  const Strings cells = cell_names(triage);
  const bool narrowed = triage.narrow && triage.narrow->verdict == SearchVerdict::kCulprit;
  Document document;
  document.heading((triage.known ? "Already triaged. " : "") + triage_headline(triage))
      .fact("cell", cells.at(0))
      .fact("fail alike, not searched", join({cells.begin() + 1, cells.end()}, "; "))
      .fact("symptom", fmt::format("{}: {}", name_of(triage.failure.outcome), triage.failure.reason))
      .fact("first seen", triage.failure.started.substr(0, 10))
      .fact("needs", narrowed ? triage.narrow->reason : "")
      .fact("reproduce", triage.repro)
      .fact("report", triage.report);
  return document;
}

Document triage_report(const Triage& triage, const std::string& minimal_recipe) {
  Document document = triage_summary(triage);
  document.heading("Evidence", 3);
  for (const std::string& sentence : triage.evidence) document.item(sentence);
  if (!triage.outside_changes.empty() && !(triage.bisect && triage.bisect->culprit))
    document.paragraph("What differs from the last pass:").append(differences_table(triage.outside_changes));
  if (triage.history && !triage.history->tests.empty())
    append_below(document, "History", grouping_document(*triage.history, true));
  if (triage.bisect) append_below(document, "Bisection", bisection_report(*triage.bisect));
  for (const BisectResult& other : triage.other_searches)
    append_below(document, "Bisection of what else it needs", bisection_report(other));
  if (triage.narrow) append_below(document, "Narrowing", narrowing_report(*triage.narrow));
  if (!minimal_recipe.empty()) document.heading("Minimal recipe", 3).code(std::string(trim(minimal_recipe)));
  return document;
}

Json triage_json(std::span<const Triage> triages) {
  Json object{{"triage", Json::array()}, {"failures", Json::array()}};
  for (const Triage& triage : triages) {
    const Json shared{{"cells", cell_names(triage)},
                      {"needs", triage.needs},
                      {"narrow", triage.narrow},
                      {"repro", triage.repro},
                      {"report", triage.report}};
    if (triage.searched) {
      Json& search = object["triage"].emplace_back(Json{{"schema", kSchema}});
      search.update(Json(*triage.bisect));
      search.update(shared);
      search["other_searches"] = triage.other_searches;
    }
    Json& failure = object["failures"].emplace_back(
        Json{{"run", triage.failure.id},
             {"headline", triage_headline(triage)},
             {"known", triage.known},
             {"finished", triage.finished},
             {"cause", triage.finished ? triage.cause : std::nullopt},
             {"culprit", triage.bisect ? triage.bisect->culprit : std::nullopt},
             {"dependency", triage.bisect ? triage.bisect->dependency : std::nullopt},
             {"evidence", triage.evidence}});
    failure.update(shared);
  }
  return object;
}

}  // namespace evalbisect
