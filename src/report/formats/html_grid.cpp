#include "report/formats/html_grid.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "base/secrets.h"
#include "base/unicode.h"
#include "report/formats/html.h"
#include "report/run_summary.h"

namespace evalbisect {
namespace {

constexpr size_t kMostNights = 366, kGridReasonCharacters = 300;

// The names are those of STATES in grid.js.
const char* square_state(const Run& run) {
  if (run.quarantined()) return "quarantined";
  if (run.exit_code() != kExitPass) return run.exit_code() == kExitFault ? "fail" : "unknown";
  return std::ranges::any_of(drifts_of(run), &Drift::drifted) ? "drift" : "pass";
}

// A night is the day, in UTC, on which a nightly began, so that one that runs past midnight stays in one
// column.
class Nights {
 public:
  explicit Nights(const PageContent& content) {
    for (const auto& [id, run] : content.stored) note_start(*run);
    for (const Run& run : content.runs) note_start(run);
    std::set<std::string, std::greater<>> days;
    for (const CellHistory& cell : content.cells) {
      for (const Run* run : cell.earlier) days.insert(day_of(*run));
      days.insert(day_of(*cell.run));
    }
    days.erase("");
    for (const std::string& day : days) {
      if (newest_first_.size() < kMostNights) newest_first_.push_back(day);
    }
    if (newest_first_.empty()) newest_first_.emplace_back(kOwnColumn);
  }

  const Strings& newest_first() const { return newest_first_; }

  // A cell that was never reached has no time of its own. Past the last column if the run is too old.
  size_t column(const Run& run) const {
    const std::string day = day_of(run);
    if (day.empty()) return 0;
    return std::ranges::lower_bound(newest_first_, day, std::greater()) - newest_first_.begin();
  }

 private:
  // For a probe or a pull request's run, which is no night's result. It sorts before every date.
  static constexpr const char* kOwnColumn = "this";

  void note_start(const Run& run) {
    if (run.job.empty() || run.started.empty()) return;
    std::string& start = starts_.try_emplace(run.job, run.started).first->second;
    start = std::min(start, run.started);
  }

  std::string day_of(const Run& run) const {
    if (run.is_probe()) return kOwnColumn;
    const auto start = starts_.find(run.job);
    return (start == starts_.end() ? run.started : start->second).substr(0, 10);
  }

  std::unordered_map<std::string, std::string> starts_;  // By job.
  Strings newest_first_;
};

// A year of a large matrix has 73,000 runs, so a run is a list, and what repeats is a number into a table.
// grid.js describes the result as GridData.
class GridWriter {
 public:
  explicit GridWriter(const PageContent& content) : content_(content), nights_(content) {}

  Json data() {
    std::map<std::string, int> rows_of_name;
    for (const CellHistory& cell : content_.cells) ++rows_of_name[cell.run->cell];
    Json rows = Json::array();
    for (const CellHistory& cell : content_.cells) {
      const Run& run = *cell.run;
      const bool is_ambiguous = rows_of_name[run.cell] > 1 && !run.surroundings.hardware.empty();
      rows.push_back(
          {{"name", clean(run.cell + (is_ambiguous ? " on " + run.surroundings.hardware : ""))},
           {"keywords", clean(join({run.model, run.surroundings.hardware, verdict_label(run)}, " "))},
           {"flaky", clean(cell.flaky)},
           {"runs", runs_of(cell)}});
    }
    Json nights = Json::array();
    for (const std::string& night : nights_.newest_first()) nights.push_back(clean(night));
    return {{"nights", nights}, {"rows", std::move(rows)}, {"texts", texts_}, {"links", links_}};
  }

 private:
  static std::string clean(std::string_view text) { return redact(printable(text)); }

  size_t text(const std::string& words) {
    const auto [entry, is_new] = text_numbers_.try_emplace(words, texts_.size());
    if (is_new) texts_.push_back(clean(words));
    return entry->second;
  }

  size_t link(const Link& to) {
    const auto [entry, is_new] = link_numbers_.try_emplace(to.text() + "\n" + to.address(), links_.size());
    if (is_new) links_.emplace_back(clean(to.text()), clean(to.address()));
    return entry->second;
  }

  Json runs_of(const CellHistory& cell) {
    Json runs = Json::array();
    const Run* last_pass = nullptr;
    for (const Run* run : cell.earlier) {
      if (nights_.column(*run) < nights_.newest_first().size()) runs.push_back(entry(*run, last_pass, false));
      if (run->exit_code() == kExitPass) last_pass = run;
    }
    runs.push_back(entry(*cell.run, last_pass, true));
    return runs;
  }

  Json entry(const Run& run, const Run* last_pass, bool is_reported) {
    Strings lines;
    Json links = Json::array();
    for (const Link& to : run_links(run, last_pass)) links.push_back(link(to));
    if (is_reported || run.exit_code() != kExitPass) {
      for (const Link& log : content_.logs_of(run)) links.push_back(link(log));
      lines.push_back(one_line(redact_quoted(run.reason), kGridReasonCharacters));
    }
    if (const auto found = content_.findings.find(run.id); found != content_.findings.end())
      lines.push_back(found->second);
    if (run.quarantined())
      lines.push_back(fmt::format("Quarantined until {}: {}", run.quarantine->until, run.quarantine->reason));
    for (const Drift& drift : drifts_of(run)) {
      if (drift.drifted && run.exit_code() == kExitPass)
        lines.push_back("The fingerprint " + describe_drift(drift));
    }
    const Json score = run.tally.accuracy ? Json(std::lround(*run.tally.accuracy * 1000)) : Json();
    return Json::array({nights_.column(run), text(square_state(run)),
                        text(run.id.empty() ? "NOT RUN" : verdict_label(run)), score, clean(run.id),
                        text(join(lines, "\n")), std::move(links)});
  }

  const PageContent& content_;
  Nights nights_;
  Strings texts_;
  std::vector<std::pair<std::string, std::string>> links_;
  std::unordered_map<std::string, size_t> text_numbers_, link_numbers_;
};

}  // namespace

std::string grid_section(const PageContent& content) {
  if (content.cells.empty()) return "";
  // With no "<", no text can end the element or open a comment in it.
  const std::string data = replace_all(dump_json(GridWriter(content).data()), "<", "\\u003c");
  return fmt::format(
      R"(<noscript><p>The grid of cells by nights needs JavaScript; the rest of the page does not.</p></noscript>
<section id="nights" hidden>
<div class="controls"><h2>Cells by night</h2>
<input id="filter" type="search" aria-label="Filter cells" placeholder="Press / to filter">
<select id="show" aria-label="Show"><option value="all">All cells</option><option value="failing">Not passing</option>
<option value="flaky">Flaky</option><option value="quarantined">Quarantined</option></select>
<output id="count"></output></div>
<div id="grid" role="grid" tabindex="0" aria-label="Cells by night, newest first"></div>
<p id="legend"></p>
<div id="chosen" aria-live="polite"></div>
<script id="grid-data" type="application/json">{}</script>
</section>
)",
      data);
}

}  // namespace evalbisect
