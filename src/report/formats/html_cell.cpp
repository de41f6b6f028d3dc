#include "report/formats/html_cell.h"

#include <fmt/format.h>

#include <algorithm>
#include <ranges>

#include "base/unicode.h"
#include "report/comparison_report.h"
#include "report/formats/charts.h"
#include "report/formats/html.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kChartedRuns = 60, kPageReplyCharacters = 4000, kUnfoldedReplies = 3, kUnfoldedCells = 5;

// Oldest first, ending with the run itself. Scores of another series do not compare.
std::vector<const Run*> charted_runs(const CellHistory& cell) {
  std::vector<const Run*> runs{cell.run};
  for (const Run* other : std::views::reverse(cell.earlier)) {
    if (runs.size() < kChartedRuns && !other->series.empty() && other->series == cell.run->series)
      runs.push_back(other);
  }
  std::ranges::reverse(runs);
  return runs;
}

std::string chart_figure(const std::string& title, const std::string& key, std::span<const ChartPoint> points,
                         ChartScale scale) {
  return html_figure(title, key, line_chart(title, points, scale));
}

// A run's place on the horizontal axis: its day, over its commit or candidate.
ChartPoint history_point(const Run& run, const std::string& finding) {
  const std::string day = run.started.substr(0, 10);
  const std::string code = run.base ? run.base->substr(0, 7) : run.candidate;
  return {.label = day,
          .sublabel = code,
          .tip = fmt::format("{} {}, run {}\n{}", day, code, run.id, one_line(finding))};
}

std::string accuracy_figure(std::span<const Run* const> history) {
  std::vector<ChartPoint> points;
  for (const Run* entry : history) {
    const Run& run = *entry;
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
  if (some([](const ChartPoint& point) { return point.value && point.tone == "fail"; }))
    key.emplace_back("diamond: failed");
  return chart_figure("Accuracy over commits", join(key, "; "), points, ChartScale::kFittedShare);
}

// The distance from the baseline if `layout` is empty, else from that layout.
std::string drift_figure(std::span<const Run* const> history, const std::string& layout) {
  std::vector<ChartPoint> points;
  for (const Run* entry : history) {
    const Run& run = *entry;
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
  return html_figure("Why answers were lost", "red and hatched: damage, not a mistake",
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

}  // namespace

std::string cell_section(const PageContent& content, size_t number) {
  const CellHistory& cell = content.cells[number];
  const Run& run = *cell.run;
  const CellEvidence evidence = content.evidence_for(cell);
  const std::vector<const Run*> history = charted_runs(cell);
  std::string figures = accuracy_figure(history) + drift_figure(history, "");
  for (const Drift& drift : run.layout_drift) figures += drift_figure(history, drift.against);
  figures += position_figure(run.tally) + losses_figure(run.tally);
  Document changes;
  if (!evidence.differences.empty()) {
    changes.heading(fmt::format("What changed since {} (run {})", evidence.earlier, evidence.earlier_id), 3)
        .append(differences_table(evidence.differences));
  }
  Links links = run_links(run, cell.last_pass());
  std::ranges::move(content.logs_of(run), std::back_inserter(links));
  const bool needs_a_look =
      run.night_exit_code() != kExitPass || std::ranges::any_of(drifts_of(run), &Drift::drifted);
  const bool open = content.cells.size() == 1 || (needs_a_look && number < kUnfoldedCells);
  return fmt::format(
      R"(<details class="cell" id="{}"{}><summary><span class="badge {}">{}</span> <b>{}</b> {})"
      R"(<span class="score">{}</span></summary>)"
      "\n{}{}<div class=\"figures\">{}</div>\n{}{}</details>\n",
      cell_anchor(number), open ? " open" : "", tone_of(run), html_text(verdict_label(run)),
      html_text(run.cell), cell.flaky.empty() ? "" : R"(<i class="badge warn">flaky</i> )",
      decimals(run.tally.accuracy, 3), html_links(links),
      html_fragment(describe_run(run).fact("flaky", cell.flaky)), figures, html_fragment(changes),
      replies_section(run, evidence));
}

}  // namespace evalbisect
