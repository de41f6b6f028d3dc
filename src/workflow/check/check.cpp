#include "workflow/check/check.h"

#include <fmt/format.h>

#include "base/git.h"
#include "model/differences.h"
#include "stats/baseline.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "workflow/baselines.h"
#include "workflow/nightly.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

constexpr size_t kNearCommits = 100;  // About two days of a busy engine's main branch.

bool fails(const Run& run) { return run.exit_code() == kExitFault || run.outcome == Outcome::kBuildFailed; }

bool scores_alike(const Run& one, const Run& other) {
  return std::abs(one.tally.accuracy.value_or(0) - other.tally.accuracy.value_or(0)) <=
         2 * score_difference_noise(one.tally.answered);
}

// For a test command that fails on both sides. Nothing if it is shown to fail alike.
std::optional<std::pair<CheckVerdict, std::string>> compare_failed_tests(const Run& base, const Run& head) {
  const auto ran_all = [](const Run& run) { return run.command && run.command->names_all_failures(); };
  const Strings new_cases = newly_failing(base, head);
  const std::vector<Answer> before = new_cases.empty() ? std::vector<Answer>() : answers_to_show(base);
  // A case that the base lacks may be a failing one under a new name.
  const bool none_left = ran_all(base) && newly_failing(head, base).empty();
  for (const std::string& name : new_cases) {
    if (none_left || std::ranges::count(before, name, &Answer::id) > 0)
      return std::pair(CheckVerdict::kRegression,
                       name + " fails on the head alone; the merge base fails other test cases");
  }
  if (ran_all(base) && ran_all(head) && new_cases.empty()) return std::nullopt;
  return std::pair(
      CheckVerdict::kNoVerdict,
      "the test command fails on the merge base too, and only a JUnit report of all its cases can show "
      "that the head is no worse: " +
          head.reason);
}

struct Checked {
  Experiment head, base;
  std::vector<Run> sound;  // What either side is compared with, the nearest first.
  CheckedCell result;

  bool flaky = false;  // The head's test command failed once, and not again.

  // The base's run is of the very commit, recipe and installation. A test command may read any file, so no
  // stored run of one is.
  bool base_is_exact() const {
    return result.base && (!result.base_from_store || (!base.questions.command && result.base_behind == 0 &&
                                                       result.base->trial_key == base.trial_key()));
  }
};

class Check {
 public:
  Check(const CheckOptions& options, Launcher& launcher, const Store& store)
      : options_(options), launcher_(launcher), store_(store) {
    for (const Experiment& cell : options.cells) {
      if (!cell.uses_commit())
        throw InputError(
            cell.label() +
            ": the recipe uses neither ${SOURCE} nor ${COMMIT}, so both sides would launch the same");
      cells_.push_back({launcher.pin(cell)});
    }
    if (cells_.empty()) return;
    Repository(cells_[0].head.pins.repo)
        .walk_first_parents(options.merge_base, [&](const std::string& commit) {
          return behind_.emplace(commit, behind_.size()).first->second < kNearCommits;
        });
    Session session(launcher, store, {.origin = "check", .tries = 2, .deadline = options.deadline});
    for (Checked& cell : cells_) {
      cell.base = cell.head;
      cell.base.pins.commit = options.merge_base;
      cell.base.pins.patch.clear();
      cell.base = session.identify(cell.base);
      cell.head.pins.merge_base = options.merge_base;
      consult_store(cell);
    }
  }

  CheckResult run() {
    // Whether the branch cures a cell, only the merge base itself can tell.
    launch_bases([](const Checked& cell) {
      return !cell.result.base || (fails(*cell.result.base) && !cell.base_is_exact());
    });
    std::vector<Checked*> all;
    all.reserve(cells_.size());
    for (Checked& cell : cells_) all.push_back(&cell);
    for (auto cell = all.begin(); Run & run : launch(all, &Checked::head))
      (*cell++)->result.head = std::move(run);
    launch_bases([](const Checked& cell) { return fails(cell.result.head) && !cell.base_is_exact(); });
    confirm_failed_tests();
    CheckResult result{.merge_base = options_.merge_base, .launches = launches_};
    for (Checked& cell : cells_) {
      judge(cell.result);
      if (cell.flaky)
        std::tie(cell.result.verdict, cell.result.reason) = std::pair(
            CheckVerdict::kNoVerdict,
            "a second launch did not fail alike, so the test may be flaky: " + cell.result.head.reason);
      describe(cell.result);
      result.cells.push_back(std::move(cell.result));
    }
    return result;
  }

 private:
  void consult_store(Checked& cell) const {
    std::vector<Run> runs = store_.runs({.series = cell.base.series_key()});
    std::erase_if(runs, [&](const Run& run) {
      return run.patched || !run.merge_base.empty() || (run.is_probe() && run.origin != "check") ||
             !behind_.contains(run.base.value_or("")) || (run.exit_code() == kExitNoVerdict);
    });
    std::ranges::reverse(runs);
    std::ranges::stable_sort(runs, {}, [&](const Run& run) { return behind_.at(*run.base); });
    for (const Run& run : runs) {
      if (cell.sound.size() == kBaselineRuns) break;
      const bool is_sound =
          run.outcome == Outcome::kPass && run.complete() && RunReader().has_whole_answers(run);
      // Runs from before an improvement would hide its undoing.
      if (is_sound && !cell.sound.empty() && !scores_alike(cell.sound[0], run)) break;
      if (is_sound) cell.sound.push_back(run);
      if (cell.result.base || (run.outcome == Outcome::kPass && !is_sound)) continue;
      std::tie(cell.result.base, cell.result.base_from_store, cell.result.base_behind) =
          std::tuple(run, true, behind_.at(*run.base));
    }
  }

  std::vector<Run> launch(const std::vector<Checked*>& cells, Experiment Checked::* side) {
    NightlyOptions nightly{.deadline = options_.deadline,
                           .fresh = options_.fresh,
                           .cells_elsewhere = options_.cells_elsewhere,
                           .origin = "check",
                           .quick = options_.quick && side == &Checked::head};
    for (const Checked* cell : cells) {
      nightly.cells.push_back(cell->*side);
      nightly.own_baselines[cell->head.label()] = cell->sound;
    }
    if (cells.empty()) return {};
    NightlyResult made = run_nightly(nightly, launcher_, store_);
    launches_ += made.launches;
    return std::move(made.runs);
  }

  void launch_bases(bool (*is_needed)(const Checked&)) {
    std::vector<Checked*> needed;
    for (Checked& cell : cells_) {
      if (is_needed(cell)) needed.push_back(&cell);
    }
    if (!needed.empty())
      launcher_.say(fmt::format("Launching the merge base, {:.10}, for {}", options_.merge_base,
                                count_of(needed.size(), "cell")));
    for (auto next = needed.begin(); Run & run : launch(needed, &Checked::base)) {
      Checked& cell = **next++;
      if (run.outcome == Outcome::kPass && run.complete()) cell.sound.insert(cell.sound.begin(), run);
      std::tie(cell.result.base, cell.result.base_from_store, cell.result.base_behind) =
          std::tuple(std::move(run), false, 0);
    }
  }

  // No gate stands between a flaky test and the verdict, so its failure must come twice.
  void confirm_failed_tests() {
    std::vector<Checked*> blamed;
    for (Checked& cell : cells_) {
      judge(cell.result);
      if (cell.result.verdict == CheckVerdict::kRegression &&
          cell.result.head.outcome == Outcome::kCheckFailed)
        blamed.push_back(&cell);
    }
    if (!blamed.empty()) launcher_.say("Launching the head again, to confirm its failure");
    for (auto next = blamed.begin(); Run & run : launch(blamed, &Checked::head)) {
      Checked& cell = **next++;
      CheckedCell again = cell.result;
      again.head = std::move(run);
      judge(again);
      cell.flaky = again.head.exit_code() != kExitNoVerdict && again.verdict != CheckVerdict::kRegression;
    }
  }

  void judge(CheckedCell& cell) const {
    const Run& head = cell.head;
    const Run& base = *cell.base;
    const auto conclude = [&](CheckVerdict verdict, const std::string& reason) {
      std::tie(cell.verdict, cell.reason) = std::tie(verdict, reason);
    };
    const bool base_passes = base.exit_code() == kExitPass;
    const bool both_tests_fail =
        fails(head) && base.outcome == Outcome::kCheckFailed && head.outcome == base.outcome;
    if (const auto found = both_tests_fail ? compare_failed_tests(base, head) : std::nullopt) {
      conclude(found->first, found->second);
    } else if (fails(head) && fails(base) && !same_symptom(base, head)) {
      conclude(CheckVerdict::kNoVerdict,
               fmt::format("the merge base fails ({}), but the head fails in another way: {}", base.reason,
                           head.reason));
    } else if (fails(head) && fails(base) && options_.edits_recipes) {
      conclude(CheckVerdict::kNoVerdict,
               "both sides fail, but with a recipe that the change may have edited: " + head.reason);
    } else if (fails(head) && fails(base)) {
      conclude(CheckVerdict::kAlreadyFails, "the merge base fails too: " + base.reason);
    } else if (!base_passes && !fails(base)) {
      conclude(CheckVerdict::kNoVerdict,
               fmt::format("the merge base has no verdict ({}), and the head: {}", base.reason, head.reason));
    } else if (fails(head)) {
      conclude(CheckVerdict::kRegression, head.reason);
    } else if (head.exit_code() == kExitPass) {
      base_passes ? conclude(CheckVerdict::kPass, head.reason)
                  : conclude(CheckVerdict::kFixed, "the merge base fails: " + base.reason);
    } else if (options_.quick && base_passes && head.outcome == Outcome::kInconclusive &&
               head.stopped_early && !head.out_of_time && head.fingerprint && head.fingerprint->is_same()) {
      conclude(CheckVerdict::kSameFingerprint,
               fmt::format(
                   "shown: it starts, serves {} of the {} questions, and has the base's log-probabilities on "
                   "the fingerprint's prompts. "
                   "Not shown: its accuracy, or the absence of a fault that needs long replies, load or time",
                   head.tally.answered, head.tally.planned));
    } else {
      conclude(CheckVerdict::kNoVerdict, head.reason);
    }
  }

  void describe(CheckedCell& cell) const {
    cell.cell = cell.head.cell;
    if (cell.head.id.empty()) return;
    if (cell.verdict == CheckVerdict::kRegression) cell.reproduce = store_.command({"repro", cell.head.id});
    if (cell.base->id.empty()) return;
    cell.differences = unless_damaged("run " + cell.base->id, [&] {
                         return run_differences(load_run(cell.base->dir), load_run(cell.head.dir));
                       }).value_or(std::vector<Difference>());
    std::erase_if(cell.differences,
                  [](const Difference& change) { return change.kind == "commit" && change.name == "base"; });
  }

  const CheckOptions& options_;
  Launcher& launcher_;
  const Store& store_;
  std::vector<Checked> cells_;
  std::map<std::string, size_t> behind_;  // The merge base and its near ancestors.
  int launches_ = 0;
};

}  // namespace

CheckResult run_check(const CheckOptions& options, Launcher& launcher, const Store& store) {
  return Check(options, launcher, store).run();
}

}  // namespace evalbisect
