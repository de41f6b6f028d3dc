#include "report/formats/html_search.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/unicode.h"
#include "report/formats/charts.h"
#include "report/formats/html.h"

namespace evalbisect {
namespace {

constexpr double kSearchWidth = 1000, kSearchLeft = 70, kSearchRight = 970, kSearchTop = 56;
constexpr double kLaunchHeight = 15, kTallestLaunches = 330;
constexpr size_t kMostNotches = 300, kLinkedSuspects = 4;

std::vector<const SearchStage*> stages_of(const Searches& searches) {
  std::vector<const SearchStage*> stages;
  for (const BisectResult* result : searches.results) {
    for (const SearchStage& stage : result->stages) stages.push_back(&stage);
  }
  return stages;
}

std::string repo_page_of(const SearchStage& stage, const RunLinks& links) {
  if (stage.over != "commits") return "";
  if (stage.source.empty()) return links.repo;
  return links.sources.contains(stage.source) ? links.sources.at(stage.source) : "";
}

const char* reading_tone(Reading reading) {
  constexpr std::array kTones{"pass", "fail", "warn", "plain"};
  return kTones.at(static_cast<size_t>(reading));
}

// "bad 3/16", "bad (crashed)", "good, without 1a120754e0".
std::string reading_words(const RunEvidence& run) {
  std::string text = replace_all(name_of(run.reading), "_", " ");
  if (run.answered > 0) text += fmt::format(" {}/{}", run.correct, run.answered);
  if (run.outcome != Outcome::kPass && run.outcome != Outcome::kAccuracyRegression &&
      run.outcome != Outcome::kInconclusive)
    text += " (" + name_of(run.outcome) + ")";
  if (run.distance) text += fmt::format(", distance {:.2g}", *run.distance);
  for (const std::string& commit : run.reverted) text += ", without " + short_commit(commit);
  return text;
}

class StageFigure {
 public:
  StageFigure(const SearchStage& stage, std::string repo, const Strings& suspects, const PageContent& content)
      : stage_(stage), repo_(std::move(repo)), suspects_(suspects), content_(content) {
    for (size_t point = 0; point < stage.evidence.size(); ++point) {
      for (const RunEvidence& run : stage.evidence[point].runs) {
        if (!run.stored) launches_.emplace_back(point, &run);
      }
    }
    // An id starts with its time, to the second.
    std::ranges::stable_sort(launches_, {}, [&](const auto& launch) {
      const Run* run = stored(*launch.second);
      return std::pair(launch.second->run.substr(0, 15), run != nullptr ? run->started : "");
    });
  }

  std::string html() const {
    const std::string noun = stage_.over.substr(0, stage_.over.size() - 1);
    const std::string title = fmt::format("Search of {}{}", count_of(stage_.size, noun),
                                          stage_.source.empty() ? "" : " of " + stage_.source);
    const std::string key = fmt::format(
        "{} from top to bottom, and stored runs on the axis; ● good, ◆ bad, ▲ untestable, ■ no evidence",
        count_of(launches_.size(), "launch", "launches"));
    return html_figure(title, key, picture(title) + table(noun));
  }

 private:
  const Run* stored(const RunEvidence& run) const {
    return content_.stored.contains(run.run) ? content_.stored.at(run.run) : nullptr;
  }

  bool is_suspect(const PointEvidence& point) const { return std::ranges::count(suspects_, point.point) > 0; }

  // A search that release 0.1.0 stored has no positions, so its points are spaced evenly.
  bool has_positions() const { return stage_.evidence.back().position > 0; }
  size_t position(size_t point) const { return has_positions() ? stage_.evidence[point].position : point; }
  size_t last_position() const { return std::max<size_t>(position(stage_.evidence.size() - 1), 1); }

  double x_at(size_t place) const {
    return kSearchLeft +
           (kSearchRight - kSearchLeft) * static_cast<double>(place) / static_cast<double>(last_position());
  }

  std::string axis() const {
    std::string notches = fmt::format("M{} 30H{}", kSearchLeft, kSearchRight);
    for (size_t place = 0; last_position() <= kMostNotches && place <= last_position(); ++place)
      notches += fmt::format("M{:.1f} 26v8", x_at(place));
    const auto end = [&](const PointEvidence& point, const char* age) {
      return html_text(fmt::format("{}: {}", age, one_line(short_commit(point.point), 50)));
    };
    return fmt::format(R"(<path class="notch" d="{}"/><text class="start" x="{}" y="16">{}</text>)"
                       R"(<text class="tick" x="{}" y="16">{}</text>)",
                       notches, kSearchLeft, end(stage_.evidence.front(), "oldest"), kSearchRight,
                       end(stage_.evidence.back(), "newest"));
  }

  std::string suspect_band(double bottom) const {
    std::vector<double> xs;
    for (size_t point = 0; point < stage_.evidence.size(); ++point) {
      if (is_suspect(stage_.evidence[point])) xs.push_back(x_at(position(point)));
    }
    if (xs.empty()) return "";
    return fmt::format(R"(<path class="suspects" d="M{0:.1f} 24H{1:.1f}V{2:.1f}H{0:.1f}z"/>)"
                       R"(<text class="blame" x="{3:.1f}" y="{4:.1f}">{5}</text>)",
                       xs.front() - 2, xs.back() + 2, bottom, (xs.front() + xs.back()) / 2, bottom + 16,
                       suspect_word());
  }

  const char* suspect_word() const {
    const auto marked =
        std::ranges::count_if(stage_.evidence, [&](const PointEvidence& point) { return is_suspect(point); });
    return marked == 1 && stage_.verdict == SearchVerdict::kCulprit ? "culprit" : "suspect";
  }

  std::string mark(size_t point, const RunEvidence& run, double y) const {
    return chart_mark(reading_tone(run.reading), x_at(position(point)), y, 5,
                      short_commit(stage_.evidence[point].point) + ": " + reading_words(run));
  }

  std::string picture(const std::string& title) const {
    const auto count = static_cast<double>(std::max<size_t>(launches_.size(), 1));
    const double step = std::min(kLaunchHeight, kTallestLaunches / count);
    const auto label_every = static_cast<size_t>(std::ceil(kLaunchHeight / step));
    std::string line;
    std::string marks;
    for (size_t i = 0; i < launches_.size(); ++i) {
      const auto& [point, run] = launches_[i];
      const double x = x_at(position(point));
      const double y = kSearchTop + step * static_cast<double>(i);
      if (run->reverted.empty()) {
        line += fmt::format("{}{:.1f} {:.1f}", line.empty() ? "M" : "L", x, y);
        marks += mark(point, *run, y);
      } else {
        marks += fmt::format(R"(<g class="reverted">{}<text x="{:.1f}" y="{:.1f}">with a revert</text></g>)",
                             mark(point, *run, y), x - 10, y + 4);
      }
      if (i % label_every == 0)
        marks +=
            fmt::format(R"(<text class="tick" x="{}" y="{:.1f}">{}</text>)", kSearchLeft - 24, y + 4, i + 1);
    }
    for (size_t point = 0; point < stage_.evidence.size(); ++point) {
      for (const RunEvidence& run : stage_.evidence[point].runs) {
        if (run.stored) marks += mark(point, run, 30);
      }
    }
    const double bottom = kSearchTop + step * count;
    return fmt::format(
        R"(<div class="scroll"><svg class="search" viewBox="0 0 {} {:.0f}" role="img" aria-label="{}">{}{})"
        R"(<path class="trail" d="{}"/>{}</svg></div>)",
        kSearchWidth, bottom + 24, html_text(title), suspect_band(bottom), axis(), line, marks);
  }

  std::string results_at(const PointEvidence& point) const {
    std::string out;
    for (const RunEvidence& run : point.runs) {
      const auto launch = std::ranges::find(launches_, &run, &Launch::second);
      const std::string when = run.stored ? "stored" : std::to_string(launch - launches_.begin() + 1);
      out += fmt::format(R"(<span class="probe"><span class="badge {}" title="{}">{}: {}</span>)",
                         reading_tone(run.reading), html_text(run.run + ": " + one_line(run.reason)), when,
                         html_text(reading_words(run)));
      for (const Link& log : stored(run) != nullptr ? content_.logs_of(*stored(run)) : Links())
        out += " " + log.html();
      out += "</span> ";
    }
    if (point.ci_passed + point.ci_failed > 0)
      out += fmt::format("CI: {} passed, {} failed", point.ci_passed, point.ci_failed);
    return out;
  }

  std::string table(const std::string& noun) const {
    std::string rows;
    for (size_t i = 0; i < stage_.evidence.size(); ++i) {
      const PointEvidence& point = stage_.evidence[i];
      if (i > 0 && position(i) > position(i - 1) + 1) {
        rows += fmt::format(R"(<tr class="gap"><td colspan="3">⋮ {} not launched</td></tr>)",
                            position(i) - position(i - 1) - 1);
      }
      const std::string words = one_line(point.subject, 100);
      const Links request = pull_request_links(repo_, point.subject);
      const std::string subject = Link::to_web(words, request.empty() ? "" : request[0].address()).html();
      const bool marked = is_suspect(point);
      rows +=
          fmt::format("<tr{}><td>{}{}</td><td>{}</td><td>{}</td></tr>\n", marked ? R"( class="suspect")" : "",
                      commit_link(repo_, point.point).html(),
                      marked ? fmt::format(" <b>{}</b>", suspect_word()) : "", subject, results_at(point));
    }
    return fmt::format(
        R"(<div class="scroll"><table class="points"><thead><tr><th>{}</th><th>subject</th>)"
        "<th>launch: result (right/answered)</th></tr></thead><tbody>\n{}</tbody></table></div>",
        html_text(noun), rows);
  }

  using Launch = std::pair<size_t, const RunEvidence*>;  // With its place in the stage's evidence.

  const SearchStage& stage_;
  std::string repo_;
  const Strings& suspects_;
  const PageContent& content_;
  std::vector<Launch> launches_;  // In the order in which they began.
};

}  // namespace

std::string search_figures(const Searches& searches, const PageContent& content) {
  std::string out;
  for (const SearchStage* stage : stages_of(searches)) {
    if (stage->evidence.empty()) continue;
    out += StageFigure(*stage, repo_page_of(*stage, searches.links), searches.suspects, content).html();
  }
  return out;
}

Links suspect_links(const Searches& searches) {
  Links links;
  Strings left = searches.suspects.size() <= kLinkedSuspects ? searches.suspects : Strings();
  for (const SearchStage* stage : stages_of(searches)) {
    const std::string repo = repo_page_of(*stage, searches.links);
    for (const PointEvidence& point : stage->evidence) {
      if (repo.empty() || std::erase(left, point.point) == 0) continue;
      links.push_back(commit_link(repo, point.point, "commit "));
      std::ranges::move(pull_request_links(repo, point.subject), std::back_inserter(links));
    }
  }
  return links;
}

}  // namespace evalbisect
