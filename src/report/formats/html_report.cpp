#include "report/formats/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "report/comparison_report.h"
#include "report/formats/charts.h"
#include "report/formats/html.h"
#include "report/matrix_summary.h"
#include "report/run_summary.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& report_assets();

namespace {

constexpr size_t kPageReplyCharacters = 4000, kUnfoldedReplies = 3;

const char* tone_of(int exit_code) {
  return exit_code == kExitPass ? "pass" : exit_code == kExitFault ? "fail" : "warn";
}

std::string html_figure(const std::string& title, const std::string& key, const std::string& body) {
  return fmt::format("<figure><figcaption><b>{}</b> {}</figcaption>{}</figure>\n", html_text(title),
                     html_text(key), body);
}

std::string chart_figure(const std::string& title, const std::string& key, std::span<const ChartPoint> points,
                         ChartScale scale) {
  return html_figure(title, key, line_chart(title, points, scale));
}

// A run's place on the horizontal axis: its commit, else its candidate or its day.
ChartPoint history_point(const Run& run, const std::string& finding) {
  const std::string day = run.started.substr(0, 10);
  const std::string label = run.base ? run.base->substr(0, 7) : run.candidate.empty() ? day : run.candidate;
  return {.label = label,
          .tip = fmt::format("{}, run {}\n{}", short_commit(run.base.value_or(label)), run.id, finding)};
}

std::string accuracy_figure(std::span<const Run> history) {
  std::vector<ChartPoint> points;
  for (const Run& run : history) {
    ChartPoint& point = points.emplace_back(history_point(run, verdict_label(run) + ": " + run.reason));
    point.value = run.tally.accuracy;
    point.tone = tone_of(run.exit_code());
    point.band = run.gate.band;
    point.limit = run.gate.floor;
  }
  const auto some = [&](const auto& test) { return std::ranges::any_of(points, test); };
  if (!some([](const ChartPoint& point) { return point.value.has_value(); })) return "";
  Strings key;
  if (some([](const ChartPoint& point) { return point.band.has_value(); }))
    key.emplace_back("shaded: noise band");
  if (some([](const ChartPoint& point) { return point.limit.has_value(); }))
    key.emplace_back("dashed: floor");
  if (some([](const ChartPoint& point) { return !point.value; })) key.emplace_back("cross: no score");
  return chart_figure("Accuracy over commits", join(key, "; "), points, ChartScale::kFittedShare);
}

// The distance from the baseline if `layout` is empty, else from that layout.
std::string drift_figure(std::span<const Run> history, const std::string& layout) {
  std::vector<ChartPoint> points;
  for (const Run& run : history) {
    std::optional<Drift> drift = layout.empty() ? baseline_drift(run) : std::nullopt;
    const auto found = std::ranges::find(run.layout_drift, layout, &Drift::against);
    if (found != run.layout_drift.end()) drift = *found;
    if (!drift) continue;
    ChartPoint& point = points.emplace_back(history_point(run, "The fingerprint " + describe_drift(*drift)));
    point.value = drift->distance;
    point.limit = drift->limit;
    point.tone = drift->drifted ? "fail" : "pass";
  }
  if (points.empty()) return "";
  return chart_figure("Drift over commits",
                      fmt::format("from {}; dashed: limit", layout.empty() ? "the baseline" : layout), points,
                      ChartScale::kLogarithmic);
}

std::string position_figure(const Tally& tally) {
  std::vector<ChartPoint> points;
  for (const PositionBand& band : tally.by_position) {
    if (band.answered == 0) continue;
    points.push_back({.label = fmt::format("{}–{}", band.first + 1, band.last + 1),
                      .tip = fmt::format("{} of {} right", band.correct, band.answered),
                      .value = static_cast<double>(band.correct) / band.answered,
                      .tone = tally.declines ? "fail" : "plain"});
  }
  if (points.size() < 2) return "";
  return chart_figure("Accuracy by send position", tally.declines ? "it falls as the server ages" : "",
                      points, ChartScale::kWholeShare);
}

std::string losses_figure(const Tally& tally) {
  int most = 0;
  for (const auto& [name, count] : tally.losses) most = std::max(most, count);
  if (most == 0) return "";
  std::string bars;
  for (const std::string_view name : names(Loss{})) {
    const Loss loss = *parse_name<Loss>(name);
    const int count = tally.losses.contains(name_of(loss)) ? tally.losses.at(name_of(loss)) : 0;
    bars += fmt::format(R"(<span>{}</span><span><i class="{}" style="width:{:.1f}%"></i>{}</span>)",
                        html_text(describe(loss)), is_damage(loss) ? "fail" : "plain", 88.0 * count / most,
                        count);
  }
  return html_figure("Why answers were lost", "red: damage, not a mistake",
                     R"(<div class="bars">)" + bars + "</div>");
}

std::string reply_panel(const std::string& title, const Answer& answer) {
  return fmt::format(R"(<div><p>{} <span class="badge {}">{}</span></p><pre>{}</pre></div>)",
                     html_text(title), answer.correct ? "pass" : "fail", html_text(describe_answer(answer)),
                     html_text(reply_excerpt(answer.reply, kPageReplyCharacters)));
}

std::string replies_section(const Run& run, const CellEvidence& evidence) {
  if (evidence.replies.empty()) return "";
  const auto lost =
      std::max<size_t>(std::max(run.tally.answered - run.tally.correct, 0), evidence.replies.size());
  std::string out =
      fmt::format("<h3>{} of {}</h3>\n", evidence.replies.size(), count_of(lost, "lost answer"));
  for (size_t i = 0; i < evidence.replies.size(); ++i) {
    const LostReply& pair = evidence.replies[i];
    if (i == kUnfoldedReplies)
      out += fmt::format("<details><summary>{} more</summary>", evidence.replies.size() - i);
    out += fmt::format(R"(<article><p><b>Row {}, gold {}.</b> {}</p><div class="sides">{}{}</div></article>)"
                       "\n",
                       pair.lost.row, html_text(pair.lost.gold), html_text(pair.lost.question),
                       pair.earlier ? reply_panel(evidence.earlier, *pair.earlier) : "",
                       reply_panel("this run", pair.lost));
  }
  return evidence.replies.size() > kUnfoldedReplies ? out + "</details>" : out;
}

std::string cell_section(const Run& run, const CellEvidence& evidence, bool only_one) {
  std::string figures = accuracy_figure(evidence.history) + drift_figure(evidence.history, "");
  for (const Drift& drift : run.layout_drift) figures += drift_figure(evidence.history, drift.against);
  figures += position_figure(run.tally) + losses_figure(run.tally);
  Document changes;
  if (!evidence.differences.empty()) {
    changes.heading(fmt::format("What changed since {} (run {})", evidence.earlier, evidence.earlier_id), 3)
        .append(differences_table(evidence.differences));
  }
  const bool drifted = std::ranges::any_of(drifts_of(run), &Drift::drifted);
  const bool open = only_one || drifted || run.exit_code() != kExitPass;
  return fmt::format(
      R"(<details{}><summary><span class="badge {}">{}</span> <b>{}</b> <span class="score">{}</span></summary>)"
      "\n{}<div class=\"figures\">{}</div>\n{}{}</details>\n",
      open ? " open" : "", tone_of(run.exit_code()), html_text(verdict_label(run)), html_text(run.cell),
      decimals(run.tally.accuracy, 3), html_fragment(describe_run(run)), figures, html_fragment(changes),
      replies_section(run, evidence));
}

}  // namespace

std::string html_report(std::span<const Run> runs, const Document& more,
                        const std::function<CellEvidence(const Run&)>& evidence_for) {
  std::vector<const Run*> cells;
  std::string newest;
  for (const Run& run : runs) {
    if (!run.id.empty()) cells.push_back(&run);
    newest = std::max(newest, run.started);
  }
  std::ranges::stable_sort(cells, {}, [](const Run* run) {
    return std::pair(run->exit_code() != kExitFault, run->exit_code() == kExitPass);
  });
  std::string sections = cells.empty() ? "" : "<h2>Cells</h2>\n";
  for (const Run* run : cells) sections += cell_section(*run, evidence_for(*run), cells.size() == 1);
  const std::string when =
      newest.empty() ? "" : fmt::format(" · {} UTC", replace_all(newest.substr(0, 16), "T", " "));
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0} · evalbisect</title>
<style>
{1}</style>
</head>
<body>
<header class="{2}"><p>evalbisect{3}</p><h1>{0}</h1></header>
<section>
{4}</section>
{5}</body>
</html>
)",
                     html_text(verdict_headline(runs)), report_assets().at("report.css"),
                     runs.empty() ? "plain" : tone_of(worst_exit_code(runs)), html_text(when),
                     html_fragment(describe_runs(runs).append(more)), sections);
}

}  // namespace evalbisect
