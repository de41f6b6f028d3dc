#include "report/triage.h"

#include <fmt/format.h>

#include "report/bisection.h"
#include "report/comparison_report.h"
#include "report/grouping_report.h"
#include "report/matrix_summary.h"
#include "report/narrowing.h"

namespace evalbisect {
namespace {

Strings cell_names(const Triage& triage) {
  Strings names;
  for (const TriagedCell& cell : triage.cells) names.push_back(cell.cell);
  return names;
}

// Narrowing comes last and has launches of its own, so where it finds nothing, that says nothing of the
// cause.
void add_narrowing(Document& document, const Triage& triage, const Verdict& verdict) {
  const Narrowing& narrow = *triage.narrow;
  const bool found =
      narrow.verdict == SearchVerdict::kCulprit && (verdict.blames() || !verdict.needs.empty());
  if (!found && narrow.probes.empty()) return;
  document.heading(found ? "Narrowing" : "Narrowing, which found no smaller recipe", 3);
  for (const std::string& note : found ? narrow.notes : Strings()) document.item(note);
  document.append(narrowing_probes(narrow));
  if (!found) return;
  document.heading("Minimal recipe", 3).fact("file", narrow.recipe.value_or(""));
  if (!triage.minimal_recipe.empty()) document.code(std::string(trim(triage.minimal_recipe)));
  if (!narrow.repro.empty()) document.paragraph("To run it again:").code(narrow.repro);
}

void add_evidence(Document& document, const Triage& triage) {
  const Verdict verdict = triage_verdict(triage);
  document.heading("Evidence for " + triage.failure.cell);
  for (const std::string& sentence : triage.evidence) document.item(sentence);
  if (!triage.outside_changes.empty() && verdict.finding != Finding::kCulprit)
    document.paragraph("What differs from the last pass:").append(differences_table(triage.outside_changes));
  // What `group` would conclude from these alone is out of date once anything has been launched.
  for (size_t i = 0; triage.history && i < triage.history->tests.size(); ++i) {
    const TestHistory& test = triage.history->tests[i];
    if (test.bases.size() > 1)
      document.heading("Earlier results of " + test.test, 3)
          .append(results_by_base(test, triage.history->commits));
  }
  if (triage.bisect) document.heading("The search", 3).append(search_evidence(*triage.bisect, verdict), 1);
  for (const BisectResult& other : triage.other_searches)
    document.heading("The search of what else moved", 3).append(search_evidence(other, verdict), 1);
  if (triage.narrow) add_narrowing(document, triage, verdict);
}

}  // namespace

Document triage_verdicts(std::span<const Triage> triages) {
  Document document;
  for (size_t i = 0; i < triages.size(); ++i) {
    Verdict verdict = triage_verdict(triages[i]);
    if (triages.size() > 1) verdict.headline += fmt::format(" (failure {} of {})", i + 1, triages.size());
    document.append(verdict_document(verdict));
  }
  return document;
}

Document triage_evidence(std::span<const Triage> triages) {
  Document document;
  for (const Triage& triage : triages) add_evidence(document, triage);
  return document;
}

Document morning_report(std::span<const Run> runs, std::span<const Triage> triages, bool with_evidence) {
  if (triages.empty()) return summarise_runs(runs);
  Document document;
  document.heading(verdict_headline(runs)).append(triage_verdicts(triages));
  document.heading("All cells").append(describe_runs(runs));
  if (with_evidence) document.append(triage_evidence(triages));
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
    const Verdict verdict = triage_verdict(triage);
    Json& failure = object["failures"].emplace_back(
        Json{{"run", triage.failure.id},
             {"runs", triage.runs},
             {"finding", verdict.finding},
             {"headline", verdict.headline},
             {"next", verdict.commands},
             {"known", triage.known},
             {"finished", triage.finished},
             {"cause", triage.finished ? triage.cause : std::nullopt},
             {"culprit", triage.bisect ? triage.bisect->culprit : std::nullopt},
             {"merge", triage.bisect ? triage.bisect->merge : ""},
             {"dependency", triage.bisect ? triage.bisect->dependency : std::nullopt},
             {"evidence", triage.evidence}});
    failure.update(shared);
  }
  return object;
}

}  // namespace evalbisect
