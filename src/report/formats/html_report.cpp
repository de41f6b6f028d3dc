#include "report/formats/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/hash.h"
#include "report/bisection.h"
#include "report/formats/html.h"
#include "report/formats/html_cell.h"
#include "report/formats/html_grid.h"
#include "report/formats/html_search.h"
#include "report/matrix_summary.h"
#include "report/triage.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& report_assets();

namespace {

std::string folded(const std::string& title, const std::string& body) {
  return fmt::format("<details><summary>{}</summary>\n{}</details>\n", html_text(title), body);
}

std::string search_anchor(size_t number) { return fmt::format("search-{}", number); }

Searches searches_of(const Triage& triage, const Verdict& verdict) {
  Searches searches{.links = triage.failure.links, .suspects = verdict.suspects};
  if (triage.bisect) searches.results.push_back(&*triage.bisect);
  for (const BisectResult& other : triage.other_searches) searches.results.push_back(&other);
  return searches;
}

std::string below_headline(const Verdict& verdict) {
  const Document document = verdict_document(verdict);
  return html_fragment(std::span(document.blocks()).subspan(1));
}

// All but the first are folded to their headlines, so that the grid stays in view.
std::string verdict_card(const PageContent& content, size_t number) {
  const Triage& triage = content.triages[number];
  Verdict verdict = triage_verdict(triage);
  verdict.report.clear();  // The evidence is on this page.
  Links links = suspect_links(searches_of(triage, verdict));
  bool counts = false;
  bool is_linked = false;
  for (size_t index = 0; index < content.cells.size(); ++index) {
    const Run& run = *content.cells[index].run;
    if (std::ranges::count(triage.runs, run.id) == 0) continue;
    counts |= !run.quarantined();
    if (std::exchange(is_linked, true)) continue;
    if (const Link job = Link::to_web("CI job", run.links.ci_job); !job.address().empty())
      links.push_back(job);
    std::ranges::move(content.logs_of(run), std::back_inserter(links));
    links.push_back(Link::to_anchor("charts and replies", cell_anchor(index)));
  }
  links.push_back(Link::to_anchor("evidence", search_anchor(number)));
  return fmt::format("<details class=\"verdict {}\"{}><summary><h2>{}</h2></summary>\n{}{}</details>\n",
                     counts ? "fail" : "held", number == 0 ? " open" : "", html_text(verdict.headline),
                     below_headline(verdict), html_links(links));
}

std::string evidence_section(const PageContent& content, size_t number) {
  const Triage& triage = content.triages[number];
  const Verdict verdict = triage_verdict(triage);
  const std::string figures = search_figures(searches_of(triage, verdict), content);
  const std::string steps = html_fragment(triage_evidence({&triage, 1}));
  return fmt::format("<details id=\"{}\"{}><summary><b>{}</b> {}</summary>\n{}</details>\n",
                     search_anchor(number), figures.empty() ? "" : " open", html_text(triage.failure.cell),
                     html_text(verdict.headline),
                     figures.empty() ? steps : figures + folded("Every step", steps));
}

// The grid says much of what the matrix does, so its tables are folded. Failures and warnings never are.
std::string summary_section(std::span<const Run> runs) {
  if (runs.empty()) return "";
  return fmt::format("<h2>Summary</h2>\n<section>\n{}{}</section>\n", html_fragment(describe_findings(runs)),
                     folded("The matrix as a table", html_fragment(describe_matrix(runs))));
}

std::string page_header(std::span<const Run> runs) {
  const auto newest = std::ranges::max_element(runs, {}, &Run::started);
  std::string facts;
  if (newest != runs.end() && !newest->started.empty()) {
    facts = html_text(fmt::format(" · {} UTC", replace_all(newest->started.substr(0, 16), "T", " ")));
    const auto is_same = [&](const Run& run) { return run.id.empty() || run.base == newest->base; };
    if (newest->base && std::ranges::all_of(runs, is_same))
      facts += " · " + commit_link(newest->links.repo, *newest->base, "commit ").html();
  }
  return fmt::format("<header class=\"{}\"><p>evalbisect{}</p><h1>{}</h1></header>\n",
                     runs.empty() ? "plain" : tone_of(worst_exit_code(runs)), facts,
                     html_text(verdict_headline(runs)));
}

std::string page_body(const PageContent& content) {
  std::string body = page_header(content.runs) + "<main>\n";
  if (!content.warnings.empty())
    body += "<section class=\"verdict warn\">\n" + html_fragment(describe_warnings(content.warnings)) +
            "</section>\n";
  for (size_t number = 0; number < content.triages.size(); ++number) body += verdict_card(content, number);
  if (!content.more.blocks().empty()) body += "<section>\n" + html_fragment(content.more) + "</section>\n";
  body += grid_section(content) + summary_section(content.runs);
  if (!content.triages.empty()) body += "<h2>Evidence</h2>\n";
  for (size_t number = 0; number < content.triages.size(); ++number)
    body += evidence_section(content, number);
  std::string cells;
  for (size_t number = 0; number < content.cells.size(); ++number) {
    if (!content.cells[number].run->id.empty()) cells += cell_section(content, number);
  }
  return body + (cells.empty() ? "" : "<h2>Cells</h2>\n" + cells) + "</main>\n";
}

std::string whole_page(const std::string& title, const std::string& body) {
  // No text in the body can hold the body's own hash, so only our script may run.
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'nonce-{0}'; base-uri 'none'">
<meta name="referrer" content="no-referrer">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{1} · evalbisect</title>
<style>
{2}</style>
</head>
<body>
{3}<script nonce="{0}">
{4}</script>
</body>
</html>
)",
                     sha256(body), html_text(title), report_assets().at("report.css"), body,
                     report_assets().at("grid.js"));
}

}  // namespace

std::string html_report(PageContent content) {
  std::ranges::stable_sort(content.cells, {}, [](const CellHistory& cell) {
    const int code = cell.run->night_exit_code();
    return std::tuple(code != kExitFault, code == kExitPass, !cell.run->quarantined(), cell.flaky.empty(),
                      cell.run->name);
  });
  return whole_page(verdict_headline(content.runs), page_body(content));
}

std::string html_search_report(const BisectResult& result, const RunLinks& links,
                               const PageContent& content) {
  const Verdict verdict = search_verdict(result);
  const Searches searches{{&result}, links, verdict.suspects};
  return whole_page(verdict.headline,
                    fmt::format("<header class=\"{}\"><p>evalbisect bisect</p><h1>{}</h1></header>\n"
                                "<main>\n<section>\n{}{}{}{}</section>\n</main>\n",
                                !verdict.blames() ? "warn"
                                : result.fix      ? "pass"
                                                  : "fail",
                                html_text(verdict.headline), below_headline(verdict),
                                html_links(suspect_links(searches)), search_figures(searches, content),
                                folded("Every step", html_fragment(search_evidence(result, verdict)))));
}

}  // namespace evalbisect
