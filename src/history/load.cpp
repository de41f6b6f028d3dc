#include "history/load.h"

#include <fmt/format.h>

#include <absl/container/flat_hash_set.h>
#include <algorithm>
#include <limits>
#include <unordered_map>

#include "history/series_builder.h"
#include "history/split_series.h"
#include "model/names.h"
#include "model/score.h"
#include "store/job_file.h"

namespace evalbisect {
namespace {

// Searches run commits out of order and with altered recipes, and an expected failure says nothing of health.
// An imported run is already among the jobs.
bool counts_as_history(const Run& run) {
  const bool measured = run.outcome == Outcome::kPass || is_fault(run.outcome);
  return (!run.merge_base.empty() || ((!run.is_probe() || run.origin == "check") && !run.patched)) &&
         run.origin != "import" && measured && run.base &&
         run.expected.value_or(Outcome::kPass) == Outcome::kPass;
}

// Scores of another model, protocol or hardware are not comparable. A run of `eval` has no series to say so.
std::string settings_of_run(const Run& run) {
  if (run.tally.answered == 0 && run.series.empty()) return "";
  ScoreSettings settings;
  settings.name("metric", run.tally.metric);
  if (!run.series.empty()) return fmt::format("series {}\n{}", run.series.substr(0, 8), settings.text());
  settings.name("model", run.model);
  settings.set("questions", run.tally.planned);
  const Json protocol = run.protocol;
  for (const auto& [key, value] : protocol.items()) settings.set(key, value);
  settings.name("protocol", run.protocol.protocol);
  return settings.text();
}

CiJob job_of_run(const Run& run) {
  CiTest test{.name = run.name, .passed = run.outcome == Outcome::kPass, .settings = settings_of_run(run)};
  if (run.complete() || run.outcome == Outcome::kAccuracyRegression) {
    test.accuracy = run.tally.accuracy;
    test.questions = run.tally.answered;
  }
  if (!test.passed) test.error = run.reason;
  if (run.diagnosis) {
    for (const std::string& line : run.diagnosis->tail) note_traceback_file(line, test.files);
  }
  const Surroundings& place = run.surroundings;
  CiJob job{.name = "run " + run.id,
            .config = run.cell.empty() ? run.name : run.cell,
            .base = *run.base,
            .runner = place.host,
            .image = place.image_digest.empty() ? place.image : place.image_digest,
            .tests = {test}};
  if (!run.merge_base.empty())
    std::tie(job.base, job.pull_request) =
        std::pair(run.merge_base, run.branch.empty() ? run.base->substr(0, 10) : run.branch);
  return job;
}

// Adds each job once. Gives false if it met a newer record of a job that it had added; `newest` then has the
// revisions to wait for.
bool add_imported_jobs(const Store& store, SeriesBuilder& builder,
                       std::unordered_map<uint64_t, uint32_t>& newest) {
  absl::flat_hash_map<uint64_t, uint32_t> seen;  // Each job's revision, plus 1.
  absl::flat_hash_set<uint64_t> fetched_logs;    // The same job may have come from an API and as a saved log.
  bool current = true;
  read_jobs(store.root(), [&](const CiJob& job) {
    if (job.tests.empty() || fetched_logs.contains(job.id)) return;
    if (const auto wanted = newest.find(job.id); wanted != newest.end() && job.revision < wanted->second)
      return;
    if (const uint32_t added = seen.contains(job.id) ? seen.at(job.id) : 0) {
      if (job.revision < added) return;
      newest[job.id] = job.revision;
      current = false;
      return;
    }
    if (job.log_id != 0 && seen.contains(job.log_id)) return;
    seen.emplace(job.id, job.revision + 1);
    if (job.log_id != 0) fetched_logs.insert(job.log_id);
    builder.add(job);
  });
  return current;
}

bool ends_with_name(std::string_view whole, std::string_view end) {
  return whole.size() > end.size() && whole.ends_with(end) &&
         contains("/:.", whole.substr(whole.size() - end.size() - 1, 1));
}

}  // namespace

LoadedHistory load_history(const Store& store) {
  // Few stores have revised jobs, so a second pass over those is cheaper than two over all.
  std::unordered_map<uint64_t, uint32_t> newest;
  while (true) {
    LoadedHistory history;
    SeriesBuilder builder(history.texts);
    if (!add_imported_jobs(store, builder, newest)) continue;
    for (const Run& run : store.runs()) {
      if (counts_as_history(run) && !run.name.empty()) builder.add(job_of_run(run), run.dir);
    }
    history.series = builder.finish();
    return history;
  }
}

void select_test(std::vector<TestSeries>& series, const std::string& given, bool loosely) {
  const std::string name = plain_name(given);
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

void require_known_test(const Store& store, const std::string& given) {
  std::vector<TestSeries> series = load_history(store).series;
  Strings names;
  for (const TestSeries& one : series) names.push_back(one.test);
  select_test(series, given, false);
  if (!series.empty()) return;
  const auto close = nearest(given, names);
  throw InputError(
      {"--test"},
      fmt::format("the store has no imported test named '{}'{}. To judge each commit with a command of "
                  "your own, put it in the recipe as eval.command, or pass --set {}",
                  given, close ? " (did you mean '" + *close + "'?)" : "",
                  shell_quote("eval.command=" + given)));
}

std::vector<UnplacedBase> place_results(LoadedHistory& history, const Mainline& mainline) {
  std::vector<UnplacedBase> unplaced;
  // For each text as a base and as a head: a position, or the complement of an index into `unplaced`.
  constexpr int kNotAsked = std::numeric_limits<int>::max();
  std::vector<int> known(2 * history.texts.size(), kNotAsked);
  for (TestSeries& series : history.series) {
    for (TestRecord& result : series.results) {
      const bool forks = result.base == 0;
      const TextId commit = forks ? result.head : result.base;
      int& entry = known[commit + (forks ? history.texts.size() : 0)];
      if (entry == kNotAsked) {
        const std::string_view hash = history.texts[commit];
        Mainline::Place place =
            forks ? mainline.place_fork(hash, history.texts[result.pull_request]) : mainline.place(hash);
        entry = place.position >= 0 ? place.position : ~static_cast<int>(unplaced.size());
        if (place.position < 0)
          unplaced.push_back({std::string(hash), std::move(place.why), std::move(place.remedy)});
      }
      result.position = std::max(entry, -1);
      if (result.position < 0) {
        ++unplaced[~entry].results;
      } else if (forks && result.pull_request == 0 &&
                 !mainline.commits()[result.position].starts_with(history.texts[commit])) {
        result.pull_request = result.head;  // A branch has changes of its own, as a pull request does.
      }
    }
    std::ranges::stable_sort(series.results, {}, &TestRecord::position);
  }
  history.series = split_by_settings(std::move(history.series), history.texts);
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
    for (const TestRecord& result : series.results) {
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
