#include "workflow/triage/triage.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/git.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "history/group.h"
#include "trial/baseline.h"
#include "trial/differences.h"
#include "workflow/bisect/bisect.h"
#include "workflow/narrow/narrow.h"
#include "workflow/repro/repro.h"
#include "workflow/triage/changed.h"
#include "workflow/triage/failures.h"

namespace evalbisect {
namespace {

// A fault that strikes every second launch is then missed once in eight.
constexpr int kLaunchesToConfirm = 3;
constexpr int kRepeatsWhenIntermittent = 5;

// The triage stops here for tonight, and the next nightly goes on with it.
class TriagePaused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Takes one failure through the steps that it has not had yet. Each step is on disk before the next starts.
class Investigation {
 public:
  Investigation(OpenFailure& open, const TriageOptions& options, const Store& store)
      : triage_(open.triage),
        failure_(open.triage.failure),
        last_pass_(open.last_pass),
        options_(options),
        store_(store),
        given_(*open.cell),
        changed_(*open.cell, failure_, last_pass_),
        cell_(changed_.held()),
        target_(complete_target(cell_.recipe, options.target)) {
    if (failure_.base_from == "commit") target_.commit = failure_.base.value_or("");
    target_.candidate = failure_.candidate;
    target_.overrides_matrix = true;
  }

  void run() {
    group();
    using Step = void (Investigation::*)();
    for (const Step step : {&Investigation::confirm, &Investigation::separate, &Investigation::bisect,
                            &Investigation::narrow}) {
      pause_if_out_of_time();
      (this->*step)();
      save_triage(store_, triage_);
      if (triage_.cause == FailureCause::kFlaky) break;
    }
  }

 private:
  void pause_if_out_of_time() const {
    if (interrupt_signal() != 0) throw TriagePaused("it was interrupted");
    if (now() >= options_.deadline) throw TriagePaused("the time budget is spent");
  }

  void note(const std::string& sentence) {
    say(sentence);
    triage_.evidence.push_back(sentence);
  }

  // A launch that is compared with the failure, under the same gate.
  Reproduction compare(const Cell& cell, const std::string& commit, int repeats) {
    Replay replay{cell, recorded_reference(failure_), target_};
    replay.reference.launch_budget = cell.gate.launches;
    replay.target.commit = commit;
    Reproduction result = reproduce(replay, failure_, {repeats, true, {}, options_.deadline}, store_);
    if (result.verdict != ReproVerdict::kReproduced) pause_if_out_of_time();
    const Run& shown = result.runs[result.shown];
    if (shown.outcome == Outcome::kInfrastructure)
      throw TriagePaused("the machine keeps failing: " + shown.reason);
    return result;
  }

  static std::string cite(const Reproduction& result) {
    const Run& run = result.runs[result.shown];
    return fmt::format("{} in run {}", name_of(run.outcome), run.id);
  }

  void confirm() {
    if (triage_.confirmed) return;
    const Reproduction again = compare(cell_, target_.commit, kLaunchesToConfirm);
    triage_.confirmed = again.verdict == ReproVerdict::kReproduced;
    if (triage_.confirmed) {
      note(
          fmt::format("Confirmed: the symptom came back in launch {} ({}).", again.runs.size(), cite(again)));
    } else {
      triage_.cause = FailureCause::kFlaky;
      note(fmt::format("The symptom did not come back in {} ({}).",
                       count_of(again.runs.size(), "launch", "launches"), cite(again)));
    }
  }

  void group() {
    if (target_.repo.empty()) return;
    try {
      triage_.history = group_history(store_, {.repo = target_.repo,
                                               .branch = failure_.base.value_or(""),
                                               .test = options_.test.empty() ? failure_.cell : options_.test,
                                               .hints = hints_from_recipe(failure_.recipe)});
      for (TestHistory& test : triage_.history->tests) test.next.clear();
    } catch (const InputError& error) {
      warn(std::string("the history could not be grouped: ") + error.what());
    }
  }

  // Each launch changes back one of the things that changed since the last pass.
  void separate() {
    if (triage_.cause) return;
    if (last_pass_) triage_.outside_changes = run_differences(*last_pass_, failure_);
    if (changed_.recipe()) {
      const Reproduction old_recipe = compare(changed_.recipe_of(*last_pass_), target_.commit, 1);
      note(fmt::format("The recipe changed. The last one to pass, on today's code and image: {}.",
                       cite(old_recipe)));
      if (old_recipe.verdict == ReproVerdict::kNotReproduced) triage_.cause = FailureCause::kRecipe;
      if (triage_.cause) return;
    }
    if (changed_.image() && changed_.code() && last_pass_->base) {
      const Reproduction old_code = compare(cell_, *last_pass_->base, 1);
      note(fmt::format("Both the image and the commit changed. The last good commit on today's image: {}.",
                       cite(old_code)));
      triage_.cause =
          old_code.verdict == ReproVerdict::kNotReproduced ? FailureCause::kCode : FailureCause::kImage;
    } else if (changed_.image() || changed_.code()) {
      triage_.cause = changed_.image() ? FailureCause::kImage : FailureCause::kCode;
      if (last_pass_ && !changed_.new_image().empty())
        note(changed_.image() ? "The image changed, and no checkout did."
                              : "The image is that of the last pass.");
    } else {
      const bool same_code = last_pass_ && failure_.base && last_pass_->base == failure_.base;
      triage_.cause = same_code ? FailureCause::kEnvironment : FailureCause::kUnknown;
      note(same_code ? "The commit and the image are those of the last pass."
                     : "There is nothing to bisect: the recipe launches no commit, and no other image is "
                       "known to pass.");
    }
  }

  // Empty leaves the choice to `bisect`.
  std::string good_commit() const {
    const Repository repo(target_.repo);
    const auto good = last_pass_ && last_pass_->base ? repo.find(*last_pass_->base) : std::nullopt;
    return good && repo.is_ancestor(*good, target_.commit) ? *good : "";
  }

  BisectOptions bisect_options() const {
    BisectOptions options{.cell = cell_, .repo = target_.repo, .test = options_.test, .patch = target_.patch};
    options.max_seconds = options_.deadline - now();
    if (triage_.cause == FailureCause::kCode) {
      options.good = good_commit();
      options.bad = target_.commit;
      return options;
    }
    options.cell = changed_.over_images(last_pass_->base.value_or(target_.commit));
    options.descend = !depends_on_commit(cell_.recipe);  // Else the commits were just cleared.
    options.candidates = triage_folder(store_, triage_) / "images.txt";
    write_file(options.candidates, changed_.old_image() + "\n" + changed_.new_image() + "\n");
    return options;
  }

  void bisect() {
    const bool searchable =
        triage_.cause == FailureCause::kCode || (triage_.cause == FailureCause::kImage && last_pass_);
    if (!searchable || (triage_.bisect && triage_.bisect->verdict == SearchVerdict::kCulprit)) return;
    if (target_.repo.empty() && triage_.cause == FailureCause::kCode) {
      triage_.cause = FailureCause::kUnknown;
      note("The commit changed, but there is no repository in which to bisect; pass --repo.");
      return;
    }
    triage_.bisect = run_bisect(bisect_options(), store_);
    triage_.bisect->reproduce = triage_.repro;
    triage_.searched = true;
    if (triage_.bisect->verdict != SearchVerdict::kCulprit) pause_if_out_of_time();
    if (triage_.bisect->verdict == SearchVerdict::kGoodEndFails)
      triage_.cause = last_pass_ ? FailureCause::kEnvironment : FailureCause::kUnknown;
    if (triage_.bisect->verdict == SearchVerdict::kNotReproduced) triage_.cause = FailureCause::kFlaky;
  }

  void narrow() {
    // With its candidate filled in, a setting that chooses the code would look optional.
    NarrowOptions options{.bad = failure_.candidate.empty() ? cell_ : given_,
                          .target = target_,
                          .baseline = load_baseline(failure_),
                          .deadline = options_.deadline};
    options.recipe_file = triage_folder(store_, triage_) / "minimal.yaml";
    if (triage_.cause == FailureCause::kRecipe && last_pass_) {
      options.bad = changed_.recipe_of(failure_);
      options.good = changed_.recipe_of(*last_pass_);
    }
    if (failure_.order_seed) options.order_seed = static_cast<int>(*failure_.order_seed);
    const auto& found = triage_.bisect;
    if (found && found->symptom.intermittent) options.repeats = kRepeatsWhenIntermittent;
    if (found && found->good_run && triage_.cause == FailureCause::kCode)
      options.sound_commit = store_.find_run(*found->good_run).base.value_or("");
    triage_.narrow = run_narrow(options, store_);
    if (triage_.narrow->verdict != NarrowingVerdict::kFound) pause_if_out_of_time();
  }

  Triage& triage_;
  const Run& failure_;
  const std::optional<Run>& last_pass_;
  const TriageOptions& options_;
  const Store& store_;
  const Cell& given_;
  ChangedSince changed_;
  Cell cell_;
  Target target_;
};

void investigate(OpenFailure& open, const TriageOptions& options, const Store& store) {
  Triage& triage = open.triage;
  triage.repro = store.command({"repro", triage.failure.id});
  triage.report = triage_folder(store, triage) / "report.md";
  save_triage(store, triage);
  say(fmt::format("Triaging {}, for {}", triage.failure.cell, count_of(triage.cells.size(), "failing cell")));
  try {
    Investigation(open, options, store).run();
    triage.finished = true;
  } catch (const std::exception& stopped) {
    // The nightly's own verdict must stand, whatever becomes of its triage.
    triage.evidence.push_back(fmt::format("Stopped: {}.", stopped.what()));
    say(triage.evidence.back());
  }
}

}  // namespace

std::vector<Triage> triage_failures(std::span<const Cell> cells, std::span<const Run> runs,
                                    const TriageOptions& options, const Store& store) {
  std::vector<Triage> triages;
  for (OpenFailure& open : sort_failures(cells, runs, store)) {
    std::erase_if(open.triage.evidence,
                  [](const std::string& line) { return line.starts_with("Stopped: "); });
    if (!open.triage.finished) investigate(open, options, store);
    save_triage(store, open.triage);
    triages.push_back(std::move(open.triage));
  }
  return triages;
}

}  // namespace evalbisect
