#include "workflow/bisect/bisect.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/interrupt.h"
#include "workflow/bisect/dependencies.h"
#include "workflow/bisect/findings.h"

namespace evalbisect {
namespace {

// Nearer commits are so seldom good that launching them costs more than it saves.
constexpr size_t kFirstStride = 8;

// The stages of one search, from the first line to the deepest that holds the fault.
class Descent {
 public:
  explicit Descent(Search& search) : search_(search), cell_(&search.options.cell) {}

  BisectResult run() {
    const auto line = search_.first_line();
    adopt(search(line ? *line : step_back()));
    look_behind_good_end();
    doubt_leftovers();
    if (result_.verdict == SearchVerdict::kGoodEndFails)
      explain_good_end(result_, *found_, search_.session.store);
    if (search_.options.descend && search_.options.between_candidates && result_.culprit &&
        found_->line().over == "candidates")
      search_between_candidates();
    for (bool deeper = search_.options.descend;
         deeper && result_.culprit && result_.causes.size() == 1 && found_->line().over_commits();) {
      deeper = search_inside_merge();
    }
    name_missing_inputs();
    std::ranges::copy(cell_->recipe.warnings, std::back_inserter(result_.notes));
    add_commands();
    result_.source = search_.options.source;
    if (search_.options.descend && result_.culprit) {
      cell_ = found_by_;
      DependencySearch(search_, *cell_, result_, [this](SearchLine inner) {
        return search(std::move(inner));
      }).follow(*found_);
    }
    add_costs();
    return std::move(result_);
  }

 private:
  const SearchPoint& culprit() const { return found_->line().points[found_->status().first]; }

  // If no commit does better than the bad end, the line starts at the oldest, and its search says why.
  SearchLine step_back() {
    for (size_t steps = kFirstStride;; steps *= 2) {
      SearchLine line = search_.line_back(steps);
      if (line.last() == steps && Stage(search_, *cell_, line).ends_differ() == false) continue;
      line.notes.push_back(
          fmt::format("the good end was chosen by stepping back {}", count_of(line.last(), "commit")));
      return line;
    }
  }

  // A good end that passed before, or passes now and then, may have had the fault all along.
  void look_behind_good_end() {
    constexpr int kMostSteps = 2;
    std::unique_ptr<Stage> wider;
    const std::string side_end = found_->line().side_end;
    if (!side_end.empty() && result_.verdict == SearchVerdict::kGoodEndFails && !result_.fix) {
      result_.notes.push_back(
          fmt::format("it is the merge base that fails; {:.10} was not launched, and may have a fix that the "
                      "bad end lacks",
                      side_end));
    }
    for (int step = 0; step < kMostSteps; ++step) {
      const Stage& last = wider ? *wider : *found_;
      const BisectStatus& status = last.status();
      const bool has_passed =
          std::ranges::any_of(last.past().placed, [](const PlacedRun& placed) { return placed.point == 0; });
      if (verdict_of(last) != SearchVerdict::kGoodEndFails || !last.line().over_engine() || last.line().fix ||
          status.sick_machine || status.caches_misled_at ||
          (!status.intermittent && !has_passed && side_end.empty()))
        return;
      SearchLine line =
          search_.line_back(last.line().last() + std::max(4 * kFirstStride, 3 * last.line().last()));
      if (line.last() <= last.line().last()) return;
      line.notes.push_back(fmt::format(
          "{:.10} has the symptom too{}, so the search stepped back to {:.10}", last.line().points[0].commit,
          side_end.empty() ? ", and may have passed by luck" : "", line.points[0].commit));
      wider = search(std::move(line));
      if (wider->status().verdict > SearchVerdict::kRange &&
          wider->status().verdict != SearchVerdict::kInconclusive)
        continue;
      result_.confidence = 1;
      return adopt(std::move(wider));
    }
  }

  // pip takes the last installation away. After `make install`, one commit's files stay for the next, which
  // makes the two ends look alike. A culprit's proof is safe from that, since it is made in both orders.
  void doubt_leftovers() {
    const bool ends_alike = result_.verdict == SearchVerdict::kGoodEndFails ||
                            (result_.verdict == SearchVerdict::kNotReproduced &&
                             std::ranges::count(found_->status().readings, Reading::kBad) > 0);
    if (!ends_alike || result_.sick_machine || search_.session.launcher.builds_in_place() ||
        contains(cell_->build.command, "pip"))
      return;
    result_.verdict = SearchVerdict::kInconclusive;
    result_.confidence = 0;
    result_.reason +=
        ", but the build installs outside its tree, where one commit's files may outlast it; have it remove "
        "the last "
        "installation first, or install inside ${SOURCE}";
  }

  void name_missing_inputs() {
    if (!result_.culprit || !found_->line().over_engine() || !found_->status().caches_misled_at ||
        found_->probe().build.inputs.empty())
      return;
    Strings paths = search_.repo->changed_paths(*result_.culprit);
    if (std::erase_if(paths, [&](const std::string& path) {
          return search_.session.launcher.is_build_input(found_->probe(), path);
        }) > 0)
      return;
    result_.missing_inputs = paths;
    result_.notes.push_back("the culprit changes what is built, but build.inputs names none of its files: " +
                            join(paths, ", "));
  }

  std::unique_ptr<Stage> search(SearchLine line) {
    result_.notes.insert(result_.notes.end(), line.notes.begin(), line.notes.end());
    search_.session.launcher.say(fmt::format(
        "Searching {}{} for a {}", count_of(line.last(), line.over.substr(0, line.over.size() - 1)),
        line.source.empty() ? "" : " of " + line.source, line.fix ? "fix" : "break"));
    auto stage = std::make_unique<Stage>(search_, *cell_, std::move(line),
                                         found_ ? std::optional(found_->status().symptom) : std::nullopt);
    stage->run();
    result_.stages.push_back(describe_stage(*stage));
    return stage;
  }

  void adopt(std::unique_ptr<Stage> stage) {
    const double outer = found_ ? result_.confidence : 1;
    revert_fails_ |= result_.proof && !result_.proof->explains_drop;
    adopt_findings(result_, *stage);
    result_.confidence *= outer;
    found_ = std::move(stage);
    found_by_ = cell_;
  }

  // True if the culprit now lies in a branch that the last one merged.
  bool search_inside_merge() {
    const SearchPoint merge = culprit();
    for (SearchLine& line : merged_lines(*search_.repo_of(found_->line()), found_->line(), merge)) {
      std::unique_ptr<Stage> stage = search(std::move(line));
      const SearchStage& inside = result_.stages.back();
      if (inside.verdict > SearchVerdict::kRange) {
        result_.notes.push_back(fmt::format("{:.10} is a merge, and the search inside it named nothing: {}",
                                            merge.name, inside.reason));
      } else if (stage->status().first == stage->line().last()) {
        result_.notes.push_back(
            fmt::format("{:.10} is a merge, and the change shows only once its branches meet", merge.name));
      } else {
        if (result_.merge.empty()) {
          result_.merge = merge.name + " " + merge.subject;
          bad_end_ = found_->line().points.back().name;
        }
        const RevertTest of_merge = result_.proof ? result_.proof->revert : RevertTest::kNotTried;
        adopt(std::move(stage));
        carry_revert_to_bad_end(of_merge);
        return true;
      }
    }
    return false;
  }

  // Inside a merge, a revert was launched on the merge. The user will make it on the bad end.
  void carry_revert_to_bad_end(RevertTest of_merge) {
    const fs::path repo = search_.repo_of(found_->line())->dir();
    for (Cause& cause : result_.causes) {
      RevertTest& revert = cause.proof.revert;
      if (cause.culprit.empty() || revert == RevertTest::kDoesNotCure) continue;
      if (!search_.session.launcher.revert_patch({repo, bad_end_}, cause.culprit)) {
        revert = RevertTest::kDoesNotApply;
        revert_fails_ = true;
      } else if (revert == RevertTest::kDoesNotApply || of_merge != RevertTest::kCures) {
        revert = of_merge == RevertTest::kDoesNotCure ? of_merge : RevertTest::kNotTried;
      }
      if (cause.culprit == result_.culprit) result_.proof = cause.proof;
    }
  }

  // By the candidate's name, else by what its runs found out, such as an image's label.
  std::optional<std::string> commit_behind(size_t point) const {
    if (auto named = commit_of_candidate(*search_.repo, found_->line().points[point].candidate)) return named;
    for (const PlacedRun& placed : found_->runs()) {
      const Run& run = placed.probe->run;
      if (placed.point != point || !run.base || run.base_from == "commit") continue;
      if (auto recorded = search_.repo->find(*run.base)) return recorded;
    }
    return std::nullopt;
  }

  std::optional<SearchLine> commits_between_candidates() {
    const std::string older = found_->line().points[found_->status().first - 1].name;
    const std::string newer = culprit().name;
    const auto from = commit_behind(found_->status().first - 1);
    const auto to = commit_behind(found_->status().first);
    if (!from || !to || from == to || !search_.repo->is_ancestor(*from, *to)) {
      result_.notes.push_back(from && from == to
                                  ? "both neighbours are of one commit, so the cause is not in its code"
                                  : "the two neighbours do not map to a range of commits");
      return std::nullopt;
    }
    // The older candidate supplies whatever a commit does not.
    SearchLine line = commit_line(*search_.repo, result_.fix ? *to : *from, result_.fix ? *from : *to, older);
    const bool runs_commits =
        cell_->uses_commit() && (search_.options.commit_cell || !cell_->installs_candidate());
    if (runs_commits || name_by_pattern(line, older, newer)) return line;
    result_.notes.push_back(
        fmt::format("the change lies in the {} of {}..{}; to search them, pass a --commit-recipe that uses "
                    "${{SOURCE}} or ${{COMMIT}}",
                    count_of(line.last(), "commit"), *from, *to));
    return std::nullopt;
  }

  void search_between_candidates() {
    if (!search_.repo) return;
    if (search_.options.commit_cell) cell_ = &*search_.options.commit_cell;
    const auto line = commits_between_candidates();
    if (!line) return;
    const std::string candidate = culprit().name;
    std::unique_ptr<Stage> stage = search(*line);
    const SearchStage& between = result_.stages.back();
    if (between.verdict <= SearchVerdict::kRange) {
      result_.notes.push_back("the first candidate to have it is " + candidate);
      adopt(std::move(stage));
    } else if (between.verdict == SearchVerdict::kNotReproduced) {
      result_.notes.emplace_back(
          "the commits between the two neighbours do not show it: look at what else they contain");
    } else {
      result_.notes.push_back("the search of the commits between the two neighbours named nothing: " +
                              between.reason);
    }
  }

  std::string run_command_at(size_t point) const {
    const BisectOptions& options = search_.options;
    const SearchPoint& named = found_->line().points[point];
    Strings words = found_by_ == &options.cell ? options.run_command : options.commit_run_command;
    if (!named.commit.empty())
      words.insert(words.end(), {"--repo", search_.options.cell.pins.repo, "--commit", named.commit});
    if (found_by_->uses_candidate()) words.insert(words.end(), {"--candidate", named.candidate});
    return shell_join(words);
  }

  // Commands of which the last exits with a fault. A drop that the floor lets through needs a baseline.
  std::string reproduce_command() const {
    const BisectStatus& status = found_->status();
    const size_t good = result_.fix ? status.last : status.first - 1;
    std::string at_fault = run_command_at(result_.fix ? status.first - 1 : status.last);
    const Run* baseline = nullptr;
    for (const PlacedRun& placed : found_->runs()) {
      const Run& run = placed.probe->run;
      if (run.id == result_.bad_run && is_fault(run.outcome)) return at_fault;
      if (run.id == result_.bad_run && run.tally.accuracy < found_by_->gate.min_accuracy) return at_fault;
      if (run.id == result_.good_run && run.complete()) baseline = &run;
    }
    if (baseline != nullptr) return at_fault + " --baseline " + baseline->id;
    return run_command_at(good) + "\n" + at_fault + " --baseline latest";
  }

  // What to look at when nothing is blamed. Nothing if the search has only to go on.
  std::optional<std::string> next_command() const {
    const Store& store = search_.session.store;
    const auto last_run = [&](size_t point) {
      std::vector<RunEvidence> runs = evidence_at(*found_, point).runs;
      std::erase_if(runs, [](const RunEvidence& run) { return run.stored || !run.reverted.empty(); });
      return runs.empty() ? std::nullopt : std::optional(runs.back());
    };
    const auto good = last_run(found_->line().good_end());
    const auto bad = last_run(found_->line().bad_end());
    if (result_.verdict == SearchVerdict::kInconclusive) {
      for (const auto& end : {bad, good}) {
        if (end && end->reading == Reading::kUntestable && end->outcome != Outcome::kInterrupted &&
            end->outcome != Outcome::kInconclusive)
          return store.command({"report", end->run});
      }
      return std::nullopt;
    }
    if (!good || !bad) return std::nullopt;
    if (result_.verdict == SearchVerdict::kNotReproduced ||
        (result_.verdict == SearchVerdict::kGoodEndFails && result_.symptom.intermittent))
      return store.command({"repro", bad->run, "--repeat", "10"});
    if (result_.last_passing_run) return store.command({"compare", *result_.last_passing_run, good->run});
    return store.command({"compare", good->run, bad->run});
  }

  void add_commands() {
    if (result_.verdict > SearchVerdict::kRange) {
      result_.next = next_command();
      return;
    }
    if (!search_.options.run_command.empty()) {
      result_.reproduce = search_.options.source.empty()
                              ? reproduce_command()
                              : search_.session.store.command({"repro", result_.bad_run.value_or("")});
    }
    if (!result_.culprit || result_.fix || !found_->line().over_commits()) return;
    // Only what would help: a revert that cured, or one that applies and could not be launched.
    Strings commits;
    const std::vector<BisectCause>& causes = found_->status().causes;
    for (const BisectCause& cause : causes) {
      const bool cures_all =
          cause.proof.revert == RevertTest::kCures && cause.shown_at == found_->line().last();
      const bool untried = cause.proof.revert == RevertTest::kNotTried && cause.proof.explains_drop &&
                           found_->reverts_at_bad_end(cause.last);
      if (!cures_all && !untried) continue;
      for (const BisectCause& other : causes) {
        const bool goes_too =
            &other == &cause || std::ranges::count(cause.reverted, other.last) > 0 ||
            (other.proof.revert == RevertTest::kCures && found_->reverts_at_bad_end(other.last));
        if (goes_too && other.first == other.last)
          commits.insert(commits.begin(), found_->line().points[other.last].name);
      }
      break;
    }
    if (commits.empty() || revert_fails_) return;
    const SearchLine& line = found_->line();
    const Repository& repo = *search_.repo_of(line);
    const fs::path engine = search_.options.cell.pins.repo;
    Strings revert{"git", "-C",
                   line.source.empty()  ? engine
                   : line.pin.submodule ? engine / line.source
                                        : repo.dir(),
                   "revert"};
    if (std::ranges::any_of(commits,
                            [&](const std::string& commit) { return repo.parents(commit).size() > 1; }))
      revert.insert(revert.end(), {"-m", "1"});
    revert.insert(revert.end(), commits.begin(), commits.end());
    result_.revert = shell_join(revert);
  }

  void add_costs() {
    const Session::Costs costs = search_.session.costs();
    result_.cell = search_.options.cell.label();
    result_.interrupted = interrupt_signal() != 0;
    result_.cut_short = search_.session.out_of_time();
    result_.launches = costs.launches;
    result_.resumed_launches = costs.resumed_launches;
    result_.builds = costs.builds + search_.built_ahead;
    result_.questions = costs.questions;
    result_.seconds = now() - started_;
    if (result_.launches > 0 && result_.launches == result_.resumed_launches && !result_.interrupted) {
      result_.notes.emplace_back("this call launched nothing; --fresh starts the search again");
    }
  }

  Search& search_;
  const Experiment* cell_;
  double started_ = now();
  std::unique_ptr<Stage> found_;  // The stage whose verdict stands.
  const Experiment* found_by_ = nullptr;
  std::string bad_end_;        // Of the line that holds the outermost merge.
  bool revert_fails_ = false;  // There, though it may cure the merge that the culprit came in with.
  BisectResult result_;
};

}  // namespace

BisectResult run_bisect(const BisectOptions& options, Launcher& launcher, const Store& store) {
  Search search(options, launcher, store, false);
  return Descent(search).run();
}

BisectForecast forecast_bisect(const BisectOptions& options, Launcher& launcher, const Store& store) {
  Search search(options, launcher, store, true);
  Experiment cell = options.cell;
  cell.runner.pull = "never";
  const auto known = search.first_line();
  const Stage stage(search, cell, known ? *known : search.line_back(kFirstStride));
  const SearchStage described = describe_stage(stage);
  const WorkLeft left = stage.work_left();
  BisectForecast forecast{.over = described.over,
                          .good = described.good,
                          .bad = described.bad,
                          .fix = stage.line().fix,
                          .distinct_builds = stage.builder().distinct_builds(),
                          .stored_runs = stage.past().placed.size(),
                          .ci_results = stage.past().results.size(),
                          .finished_launches = search.session.costs().launches,
                          .launches = static_cast<size_t>(left.launches),
                          .builds = static_cast<size_t>(left.builds),
                          .seconds = left.seconds,
                          .notes = stage.line().notes};
  for (size_t point = 1; point <= stage.line().last(); ++point)
    forecast.range.push_back(evidence_at(stage, point));
  if (!known) {
    forecast.notes.emplace_back(
        "no good commit is known: this is the first step back, and each doubling adds about two launches");
  }
  return forecast;
}

}  // namespace evalbisect
