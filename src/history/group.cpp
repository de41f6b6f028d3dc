#include "history/group.h"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "base/interrupt.h"
#include "history/load.h"
#include "history/suspects/suspect_ranker.h"
#include "history/verdict/judge.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

SuspectHints hints_for(const JudgedSeries& judged, const std::optional<Run>& run, const TextTable& texts,
                       const GroupRequest& request) {
  SuspectHints hints = request.hints.value_or(run ? hints_from_recipe(run->recipe) : SuspectHints());
  if (judged.failure != nullptr) {
    const Strings failure = split(texts[judged.failure->failure], '\n');
    hints.files.assign(failure.begin() + 1, failure.end());
  }
  hints.test = judged.history.test;
  hints.configuration += " " + judged.history.configuration;
  return hints;
}

void advise(JudgedSeries& judged, const std::optional<Run>& run, const GroupRequest& request) {
  TestHistory& history = judged.history;
  if (history.first_fixed) return;
  const auto brief = [](const std::string& commit) { return commit.substr(0, 12); };
  if (judged.needs_crossed_runs) {
    history.notes.push_back(
        fmt::format("Before a bisection, make two crossed runs: {} where the bad jobs ran (same image and "
                    "runner), and {} where "
                    "the good ones did. If the outcome follows the commit, go on.",
                    brief(*history.last_good), brief(*history.first_bad)));
  }
  for (const HistoryChange& change : history.changes) {
    if (change.after != history.first_bad ||
        (change.earliest == change.before && change.latest == change.after))
      continue;
    history.notes.push_back(
        fmt::format("The results are noisy. If the ends do not behave, use --good {} --bad {}.",
                    brief(change.earliest), brief(change.latest)));
  }
  if (!request.recipe_arguments) return;
  Strings command = request.recipe_arguments(run);
  if (command.empty()) {
    history.notes.emplace_back(
        "With --recipe and a recipe that shows this failure, the report ends with the command that bisects "
        "it.");
    return;
  }
  command.insert(command.begin(), {"evalbisect", "bisect"});
  command.insert(command.end(), {"--repo", request.repo, "--good", brief(*history.last_good), "--bad",
                                 brief(*history.first_bad), "--test", history.test});
  if (!request.store.empty()) command.insert(command.end(), {"--store", request.store});
  history.next = shell_join(command);
}

size_t attention_rank(const TestHistory& history) {
  using enum HistoryVerdict;
  constexpr std::array kOrder{kRegressed,     kUnclear, kImageBound, kRunnerBound,
                              kAlwaysFailing, kFlaky,   kFixed,      kHealthy};
  return std::ranges::find(kOrder, history.verdict) - kOrder.begin();
}

void keep_test(LoadedHistory& history, const std::string& test) {
  Strings known;
  for (const TestSeries& series : history.series) {
    if (known.empty() || known.back() != series.test) known.push_back(series.test);
  }
  select_test(history.series, test, true);
  if (!history.series.empty() || known.empty()) return;
  const bool helps = known.size() <= 10 || nearest(test, known);
  throw InputError(fmt::format("the store has no results of a test '{}'{}", test,
                               helps ? suggest(test, known) : "; leave out --test to see them all"));
}

}  // namespace

Grouping group_history(const Store& store, const GroupRequest& request) {
  const Repository repository(request.repo);
  // Reading the results and walking the branch take about as long as each other, and share nothing.
  auto loading = std::async(std::launch::async, [&] { return load_history(store); });
  const Mainline mainline(repository, request.branch);
  LoadedHistory history = loading.get();
  if (!request.test.empty()) keep_test(history, request.test);

  Grouping grouping{mainline.branch(), mainline.commits(), {}, place_results(history, mainline)};
  SuspectRanker ranker(repository);
  for (const TestSeries& series : history.series) {
    throw_if_interrupted();
    JudgedSeries judged = judge_series(series, history.texts, grouping.commits);
    if (judged.bad >= 0) {
      const Strings range(grouping.commits.begin() + judged.good + 1,
                          grouping.commits.begin() + judged.bad + 1);
      std::optional<Run> run;
      if (judged.failure != nullptr && judged.failure->run != 0)
        run = load_run(history.texts[judged.failure->run]);
      judged.history.suspects = ranker.rank(range, hints_for(judged, run, history.texts, request));
      advise(judged, run, request);
    }
    grouping.tests.push_back(std::move(judged.history));
  }
  std::ranges::stable_sort(grouping.tests, {}, attention_rank);
  return grouping;
}

}  // namespace evalbisect
