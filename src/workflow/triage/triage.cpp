#include "workflow/triage/triage.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/git.h"
#include "base/interrupt.h"
#include "history/group.h"
#include "model/differences.h"
#include "store/run_folder.h"
#include "workflow/bisect/bisect.h"
#include "workflow/bisect/dependencies.h"
#include "workflow/narrow/narrow.h"
#include "workflow/repro.h"
#include "workflow/triage/failures.h"
#include "workflow/triage/moves.h"

namespace evalbisect {
namespace {

// A fault that strikes every second launch is then missed once in eight.
constexpr int kLaunchesToConfirm = 3;
constexpr int kRepeatsWhenIntermittent = 2;

// The triage stops here for tonight, and the next nightly goes on with it.
class TriagePaused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Takes one failure through the steps that it has not had yet. Each step is on disk before the next starts.
class Investigation {
 public:
  Investigation(OpenFailure& open, const TriageOptions& options, const RecipeEditor& editor,
                Launcher& launcher, const Store& store)
      : open_(open),
        triage_(open.triage),
        failure_(open.triage.failure),
        last_pass_(open.last_pass),
        options_(options),
        editor_(editor),
        launcher_(launcher),
        store_(store),
        cell_(*open.cell) {
    if (failure_.base_from == "commit") cell_.pins.commit = failure_.base.value_or("");
    cell_.pins.candidate = failure_.candidate;
    // It is held to the image on which it failed, even if the tag moves on.
    if (failure_.candidate.empty() && !image_of(failure_).empty())
      cell_ = editor.with(cell_, {{"image", JsonText(image_of(failure_))}});
    for (const auto& [name, source] : failure_.sources) {
      if (!source.follows_engine) cell_.pins.sources[name] = source;
    }
    if (failure_.order_seed) cell_.questions.order_seed = static_cast<int>(*failure_.order_seed);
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

  // "Image" also stands for whatever else ${CANDIDATE} names, such as a package. One that is named after the
  // commit is the code.
  std::string image_of(const Run& run) const {
    return !failure_.candidate.empty()              ? run.candidate
           : contains(cell_.image.text, "${COMMIT") ? ""
                                                    : pinned_image(run.surroundings);
  }

  // A run's recipe on the image and with the questions of the failure.
  Experiment recipe_of(const Run& run) const { return editor_.recipe_of(run, cell_); }

  void note(const std::string& sentence) {
    launcher_.say(sentence);
    triage_.evidence.push_back(sentence);
  }

  // A launch that is compared with the failure, under the same gate.
  Reproduction compare(Experiment cell, const std::string& commit, int repeats) {
    cell.pins.commit = commit;
    Evaluation evaluation{cell, recorded_reference(failure_, launcher_)};
    evaluation.reference.launch_budget = cell.gate.launches;
    Reproduction result =
        reproduce(evaluation, failure_, {repeats, true, {}, options_.deadline}, launcher_, store_);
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
    const Reproduction again = compare(cell_, cell_.pins.commit, kLaunchesToConfirm);
    triage_.confirmed = again.verdict == ReproVerdict::kReproduced;
    // A pass between two such nights was luck.
    if (triage_.confirmed && open_.earlier_nights > 0 && last_pass_ && last_pass_->base == failure_.base)
      open_.last_pass = open_.pass_before_them;
    if (triage_.confirmed) {
      note(fmt::format("Launched again, the cell showed the symptom in launch {} ({}).", again.runs.size(),
                       cite(again)));
    } else if (open_.earlier_nights > 0) {
      open_.last_pass = open_.pass_before_them;
      note(fmt::format("The first {} lacked the symptom; it was searched because it struck on {} too.",
                       count_of(again.runs.size(), "launch", "launches"),
                       count_of(open_.earlier_nights, "earlier night")));
    } else {
      triage_.cause = FailureCause::kFlaky;
      note(fmt::format("The symptom did not come back in {} ({}).",
                       count_of(again.runs.size(), "launch", "launches"), cite(again)));
    }
  }

  void group() {
    if (cell_.pins.repo.empty()) return;
    try {
      triage_.history = group_history(store_, {.repo = cell_.pins.repo,
                                               .branch = failure_.base.value_or(""),
                                               .test = options_.test.empty() ? failure_.cell : options_.test,
                                               .hints = hints_from_recipe(failure_.recipe)});
      for (TestHistory& test : triage_.history->tests) test.next.clear();
    } catch (const InputError& error) {
      launcher_.warn(std::string("the history could not be grouped: ") + error.what());
    }
  }

  // Each launch changes back one of the things that changed since the last pass.
  void separate() {
    if (triage_.cause) return;
    if (last_pass_) triage_.outside_changes = run_differences(*last_pass_, failure_);
    const bool new_code =
        cell_.uses_commit() && failure_.base && (!last_pass_ || last_pass_->base != failure_.base);
    const bool new_image = last_pass_ && !image_of(*last_pass_).empty() && !image_of(failure_).empty() &&
                           image_of(*last_pass_) != image_of(failure_);
    if (last_pass_ && last_pass_->recipe != failure_.recipe &&
        recipe_of(*last_pass_).launch_key() != recipe_of(failure_).launch_key()) {
      const Reproduction old_recipe = compare(recipe_of(*last_pass_), cell_.pins.commit, 1);
      note(fmt::format("The recipe changed. The last one to pass, on today's code and image: {}.",
                       cite(old_recipe)));
      if (old_recipe.verdict == ReproVerdict::kNotReproduced) triage_.cause = FailureCause::kRecipe;
      if (triage_.cause) return;
    }
    Strings moved = last_pass_ ? moved_sources(*last_pass_, failure_) : Strings();
    if (new_code && (moved.empty() || last_pass_->base)) moved.insert(moved.begin(), kEngine);
    if (new_image) moved.insert(moved.begin(), kImage);
    if (new_image && new_code && !last_pass_->base) std::erase(moved, kEngine);
    if (!moved.empty()) {
      find_cause(moved);
    } else {
      const bool same_code = last_pass_ && failure_.base && last_pass_->base == failure_.base;
      triage_.cause = same_code ? FailureCause::kEnvironment : FailureCause::kUnknown;
      note(same_code ? "The commit and the image are those of the last pass."
                     : "There is nothing to bisect: the recipe launches no commit, and no other image is "
                       "known to pass.");
    }
  }

  // The failing cell with all else as at the last pass.
  Experiment moving_only(const Strings& names) const {
    const auto stays = [&](const std::string& name) { return std::ranges::count(names, name) == 0; };
    Experiment cell = cell_;
    if (!last_pass_) return cell;
    if (const std::string image = image_of(*last_pass_);
        stays(kImage) && !image.empty() && image != image_of(failure_)) {
      if (failure_.candidate.empty()) cell = editor_.with(cell, {{"image", JsonText(image)}});
      if (!failure_.candidate.empty()) cell.pins.candidate = image;
      cell.questions.order_seed = cell_.questions.order_seed;
    }
    if (stays(kEngine) && cell.uses_commit()) cell.pins.commit = last_pass_->base.value_or(cell.pins.commit);
    for (const std::string& name : moved_sources(*last_pass_, failure_)) {
      if (stays(name)) cell.pins.sources[name] = last_pass_->sources.at(name);
    }
    return cell;
  }

  void find_cause(const Strings& moved) {
    if (moved.size() > 1) note(fmt::format("Since the last pass these moved: {}.", join(moved, ", ")));
    const Needed needed = find_needed(moved, [&](const Strings& names) {
      const Experiment cell = moving_only(names);
      const Reproduction tried =
          compare(cell, cell.pins.commit, open_.earlier_nights > 0 ? kLaunchesToConfirm : 1);
      note(fmt::format("With only {} moved: {}.", join(names, " and "), cite(tried)));
      return tried.verdict == ReproVerdict::kReproduced      ? SetReading::kFails
             : tried.verdict == ReproVerdict::kNotReproduced ? SetReading::kPasses
                                                             : SetReading::kOtherFailure;
    });
    std::tie(triage_.needs, triage_.move_together) = std::tie(needed.names, needed.move_together);
    std::ranges::stable_partition(triage_.needs, [](const std::string& name) { return name == kEngine; });
    const std::string& first = triage_.needs.at(0);
    triage_.cause = first == kEngine  ? FailureCause::kCode
                    : first == kImage ? FailureCause::kImage
                                      : FailureCause::kDependency;
    if (needed.names.size() > 1) {
      note(fmt::format("{}: {}.",
                       needed.move_together ? "These must move together" : "The fault needs all of these",
                       join(triage_.needs, " and ")));
    } else if (moved.size() == 1 && last_pass_ && !image_of(failure_).empty()) {
      note(first == kImage ? "The image changed, and no checkout did."
                           : "The image is that of the last pass.");
    }
  }

  // Empty leaves the choice to `bisect`.
  std::string good_commit() const {
    const Repository repo(cell_.pins.repo);
    const auto good = last_pass_ && last_pass_->base ? repo.find(*last_pass_->base) : std::nullopt;
    return good && repo.is_ancestor(*good, cell_.pins.commit) && *good != cell_.pins.commit ? *good : "";
  }

  // Whatever else the fault needs is held as in the failure. The rest is as at the last pass, since it may
  // have a fault of its own; only the engine is searched on today's image.
  BisectOptions bisect_options(const std::string& name) const {
    BisectOptions options{.test = options_.test, .deadline = options_.deadline};
    Strings moved = triage_.needs;
    if (name == kEngine) moved.emplace_back(kImage);
    options.cell = moving_only(moved);
    // A good end with a quarantined loss may be below the floor too.
    if (last_pass_ && last_pass_->outcome == Outcome::kAccuracyRegression)
      options.cell.gate.min_accuracy.reset();
    if (name == kEngine) {
      options.good = good_commit();
      options.bad = cell_.pins.commit;
    } else if (name != kImage) {
      std::tie(options.source, options.good) = std::pair(name, last_pass_->revision_of(name));
    } else {
      if (failure_.candidate.empty())
        options.cell = editor_.with(options.cell, {{"image", JsonText("${CANDIDATE}")}});
      options.between_candidates = !cell_.uses_commit();  // Else the commits were just cleared.
      options.candidates = triage_folder(store_, triage_) / "images.txt";
      write_file(options.candidates, image_of(*last_pass_) + "\n" + image_of(failure_) + "\n");
    }
    return options;
  }

  // `culprit` is the engine's, or the image; a library's goes under `dependency`.
  BisectResult search(const BisectOptions& options) const {
    BisectResult result = run_bisect(options, launcher_, store_);
    result.reproduce = triage_.repro;
    if (options.source.empty()) return result;
    if (options.together.empty()) result.dependency = dependency_of(result, cell_);
    if (result.dependency) {
      result.culprit.reset();
      result.subject.clear();
    }
    result.source.clear();
    return result;
  }

  void search_all() {
    const Strings& needs = triage_.needs;
    triage_.other_searches.clear();
    if (triage_.move_together && needs.size() == 2 && std::ranges::count(needs, kImage) == 0) {
      BisectOptions options = bisect_options(needs[1]);
      std::tie(options.together, options.together_good) = std::pair(
          needs[0], needs[0] == kEngine ? last_pass_->base.value_or("") : last_pass_->revision_of(needs[0]));
      triage_.bisect = search(options);
      return;
    }
    triage_.bisect = search(bisect_options(needs[0]));
    for (const std::string& name : std::span(needs).subspan(1)) {
      BisectResult other = search(bisect_options(name));
      if (!triage_.bisect->dependency && !other.culprit) triage_.bisect->dependency = other.dependency;
      triage_.other_searches.push_back(std::move(other));
    }
  }

  bool is_searched() const {
    const auto is_done = [](const BisectResult& result) {
      return result.verdict == SearchVerdict::kCulprit && !result.cut_short;
    };
    return triage_.bisect && is_done(*triage_.bisect) && std::ranges::all_of(triage_.other_searches, is_done);
  }

  void bisect() {
    // A triage that an earlier release began has only its cause.
    if (triage_.needs.empty() && triage_.cause == FailureCause::kCode) triage_.needs = {kEngine};
    if (triage_.needs.empty() && triage_.cause == FailureCause::kImage) triage_.needs = {kImage};
    if (triage_.needs.empty() || (triage_.needs != Strings{kEngine} && !last_pass_) || is_searched()) return;
    if (cell_.pins.repo.empty() && triage_.cause == FailureCause::kCode) {
      triage_.cause = FailureCause::kUnknown;
      note("The commit changed, but there is no repository in which to bisect; pass --repo.");
      return;
    }
    search_all();
    triage_.searched = true;
    if (!is_searched()) pause_if_out_of_time();
    if (triage_.bisect->verdict == SearchVerdict::kGoodEndFails)
      triage_.cause = last_pass_ ? FailureCause::kEnvironment : FailureCause::kUnknown;
    if (triage_.bisect->verdict == SearchVerdict::kNotReproduced) triage_.cause = FailureCause::kFlaky;
    if (triage_.bisect->sick_machine && triage_.bisect->causes.empty())
      triage_.cause = FailureCause::kEnvironment;
  }

  void narrow() {
    NarrowOptions options{.bad = cell_, .baseline = load_baseline(failure_), .deadline = options_.deadline};
    options.recipe_file = triage_folder(store_, triage_) / "minimal.yaml";
    if (triage_.cause == FailureCause::kRecipe && last_pass_) {
      options.bad = recipe_of(failure_);
      options.good = recipe_of(*last_pass_);
    }
    if (failure_.order_seed) options.order_seed = static_cast<int>(*failure_.order_seed);
    const auto& found = triage_.bisect;
    if (found && found->symptom.intermittent) options.repeats = kRepeatsWhenIntermittent;
    if (found && found->good_run && triage_.cause == FailureCause::kCode)
      options.sound_commit = store_.find_run(*found->good_run).base.value_or("");
    triage_.narrow = run_narrow(options, editor_, launcher_, store_);
    if (triage_.narrow->verdict != SearchVerdict::kCulprit) pause_if_out_of_time();
    const SearchVerdict verdict = triage_.narrow->verdict;
    if (options.good &&
        (verdict == SearchVerdict::kNotReproduced || verdict == SearchVerdict::kGoodEndFails)) {
      triage_.cause = FailureCause::kUnknown;
      note("Launched again, the two recipes did not differ. " + triage_.narrow->reason + ".");
    }
  }

  OpenFailure& open_;
  Triage& triage_;
  const Run& failure_;
  const std::optional<Run>& last_pass_;
  const TriageOptions& options_;
  const RecipeEditor& editor_;
  Launcher& launcher_;
  const Store& store_;
  Experiment cell_;
};

void investigate(OpenFailure& open, const TriageOptions& options, const RecipeEditor& editor,
                 Launcher& launcher, const Store& store) {
  Triage& triage = open.triage;
  triage.repro = store.command({"repro", triage.failure.id});
  if (const auto& pass = open.last_pass) {
    const Run& red = open.first_red ? *open.first_red : triage.failure;
    triage.last_pass = LastPass{.run = pass->id,
                                .started = pass->started,
                                .tested = pass->base.value_or(pass->candidate),
                                .compare = store.command({"compare", pass->id, triage.failure.id}),
                                .then_failed = red.started,
                                .then_tested = red.base.value_or(red.candidate),
                                .had_known_fault = is_fault(pass->outcome)};
  }
  locate_files(store, triage);
  save_triage(store, triage);
  launcher.say(
      fmt::format("Triaging {}, for {}", triage.failure.cell, count_of(triage.cells.size(), "failing cell")));
  try {
    Investigation(open, options, editor, launcher, store).run();
    triage.finished = true;
  } catch (const std::exception& stopped) {
    // The nightly's own verdict must stand, whatever becomes of its triage.
    triage.evidence.push_back(fmt::format("Stopped: {}.", stopped.what()));
    launcher.say(triage.evidence.back());
  }
}

}  // namespace

std::vector<Triage> triage_failures(std::span<const Experiment> cells, std::span<const Run> runs,
                                    const TriageOptions& options, const RecipeEditor& editor,
                                    Launcher& launcher, const Store& store) {
  std::vector<Triage> triages;
  for (OpenFailure& open : sort_failures(cells, runs, store)) {
    std::erase_if(open.triage.evidence,
                  [](const std::string& line) { return line.starts_with("Stopped: "); });
    if (!open.triage.finished) investigate(open, options, editor, launcher, store);
    locate_files(store, open.triage);
    save_triage(store, open.triage);
    triages.push_back(std::move(open.triage));
  }
  put_urgent_first(triages);
  return triages;
}

}  // namespace evalbisect
