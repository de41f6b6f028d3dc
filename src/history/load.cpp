#include "history/load.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <map>
#include <set>

#include "history/job_file.h"
#include "history/series_builder.h"
#include "history/test_output.h"

namespace evalbisect {
namespace {

// Searches run commits out of order and with altered recipes, and an expected failure says nothing of health.
// An imported run is already among the jobs.
bool counts_as_history(const Run& run) {
  const bool measured = run.outcome == Outcome::kPass || is_fault(run.outcome);
  return !run.is_probe() && run.origin != "import" && measured && run.base &&
         run.expected.value_or(Outcome::kPass) == Outcome::kPass;
}

CiJob job_of_run(const Run& run) {
  CiTest test{.name = run.name, .passed = run.outcome == Outcome::kPass};
  if (run.complete() || run.outcome == Outcome::kAccuracyRegression) {
    test.accuracy = run.tally.accuracy;
    test.questions = run.tally.answered;
  }
  if (!test.passed) test.error = run.reason;
  if (run.diagnosis) {
    for (const std::string& line : run.diagnosis->tail) note_traceback_file(line, test.files);
  }
  const Surroundings& place = run.surroundings;
  return {.name = "run " + run.id,
          .config = run.cell.empty() ? run.name : run.cell,
          .base = *run.base,
          .runner = place.host,
          .image = place.image_digest.empty() ? place.image : place.image_digest,
          .tests = {test}};
}

void add_own_runs(const Store& store, SeriesBuilder& builder) {
  std::vector<Run> runs = store.runs();
  std::erase_if(runs, [](const Run& run) { return !counts_as_history(run) || run.name.empty(); });
  std::map<std::string, std::set<std::string>> series_of_cell;
  for (const Run& run : runs) {
    if (!run.series.empty()) series_of_cell[run.cell].insert(run.series);
  }
  for (const Run& run : runs) {
    CiJob job = job_of_run(run);
    // Scores of another model, protocol or hardware are not comparable.
    if (!run.series.empty() && series_of_cell[run.cell].size() > 1) {
      job.config += fmt::format(" (series {})", run.series.substr(0, 8));
    }
    builder.add(job, run.dir);
  }
}

bool ends_with_name(std::string_view whole, std::string_view end) {
  return whole.size() > end.size() && whole.ends_with(end) &&
         contains("/:.", whole.substr(whole.size() - end.size() - 1, 1));
}

}  // namespace

LoadedHistory load_history(const Store& store) {
  LoadedHistory history;
  SeriesBuilder builder(history.texts);
  IdTable seen;
  IdTable fetched_logs;  // The same job may have come from an API and as a saved log.
  read_jobs(store.root(), [&](const CiJob& job) {
    if (job.tests.empty() || seen.contains(job.id) || fetched_logs.contains(job.id)) return;
    if (job.log_id != 0 && seen.contains(job.log_id)) return;
    seen.add(job.id);
    if (job.log_id != 0 && !fetched_logs.contains(job.log_id)) fetched_logs.add(job.log_id);
    builder.add(job);
  });
  add_own_runs(store, builder);
  history.series = builder.finish();
  return history;
}

void select_test(std::vector<TestSeries>& series, const std::string& name, bool loosely) {
  const auto distance = [&](const TestSeries& one) {
    if (one.test == name || one.configuration == name) return 0;
    if (ends_with_name(one.test, name) || (contains(one.test, ".") && ends_with_name(name, one.test)))
      return 1;
    return contains(lower(one.test), lower(name)) ? 2 : 3;
  };
  int nearest_distance = loosely ? 2 : 1;
  for (const TestSeries& one : series) nearest_distance = std::min(nearest_distance, distance(one));
  std::erase_if(series, [&](const TestSeries& one) { return distance(one) > nearest_distance; });
}

std::vector<UnplacedBase> place_results(LoadedHistory& history, const Mainline& mainline) {
  std::vector<UnplacedBase> unplaced;
  // For each text as a base and as a head: a position, or the complement of an index into `unplaced`.
  constexpr int kNotAsked = std::numeric_limits<int>::max();
  std::vector<int> known(2 * history.texts.size(), kNotAsked);
  for (TestSeries& series : history.series) {
    for (Sighting& result : series.results) {
      const bool forks = result.base == 0;
      const TextId commit = forks ? result.head : result.base;
      int& entry = known[commit + (forks ? history.texts.size() : 0)];
      if (entry == kNotAsked) {
        const std::string_view hash = history.texts[commit];
        Mainline::Place place = forks ? mainline.place_fork(hash) : mainline.place(hash);
        entry = place.position >= 0 ? place.position : ~static_cast<int>(unplaced.size());
        if (place.position < 0) unplaced.push_back({std::string(hash), std::move(place.why)});
      }
      result.position = std::max(entry, -1);
      if (result.position < 0) {
        ++unplaced[~entry].results;
      } else if (forks && result.pull_request == 0 &&
                 !mainline.commits()[result.position].starts_with(history.texts[commit])) {
        result.pull_request = result.head;  // A branch has changes of its own, as a pull request does.
      }
    }
    std::ranges::stable_sort(series.results, {}, &Sighting::position);
  }
  return unplaced;
}

std::vector<PastTestResult> past_results(const Store& store, const Repository& repository,
                                         const std::string& test, const std::string& tip) {
  LoadedHistory history = load_history(store);
  select_test(history.series, test, false);
  if (history.series.empty()) return {};
  const Mainline mainline(repository, tip);
  place_results(history, mainline);
  std::vector<PastTestResult> results;
  for (const TestSeries& series : history.series) {
    for (const Sighting& result : series.results) {
      if (result.position < 0) continue;
      const Strings failure = split(history.texts[result.failure], '\n');
      results.push_back({mainline.commits()[result.position], result.passed,
                         result.accuracy < 0 ? std::nullopt : std::optional<double>(result.accuracy),
                         result.questions > 0 ? std::optional(result.questions) : std::nullopt, series.test,
                         series.configuration, std::string(history.texts[result.pull_request]),
                         std::string(history.texts[result.run]), failure[0],
                         Strings(failure.begin() + 1, failure.end())});
    }
  }
  return results;
}

}  // namespace evalbisect
