#include "workflow/nightly.h"

#include <fmt/format.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "runner/images.h"
#include "trial/baseline.h"
#include "trial/provenance.h"
#include "trial/trial.h"
#include "trial/verdict.h"
#include "workflow/baselines.h"
#include "workflow/controls.h"
#include "workflow/nightly_journal.h"

namespace evalbisect {
namespace {

constexpr int kTriesAgainstInfrastructure = 2;

// One cell's part in a nightly.
struct NightlyCell {
  const Cell& cell;
  Target target;  // Resolved at the start, so that a branch that moves does not change what is tested.
  Run blank;      // What is reported if it never runs.
  std::string launch_key;
  Reference reference;
  std::vector<Run> runs;

  bool wants_launch() const {
    if (runs.empty()) return true;
    const auto unlucky = std::ranges::count(runs, Outcome::kInfrastructure, &Run::outcome);
    const Run& last = runs.back();
    return last.outcome == Outcome::kInfrastructure
               ? unlucky < kTriesAgainstInfrastructure
               : last.outcome == Outcome::kInconclusive && last.gate.launch_again;
  }
};

// Of the runs given on the command line: those of this very cell, else those of its protocol.
std::vector<Run> given_baseline(const std::vector<Run>& given, const Run& blank) {
  std::vector<Run> runs;
  for (const auto key : {&Run::series, &Run::protocol_key}) {
    if (runs.empty())
      std::ranges::copy_if(given, std::back_inserter(runs),
                           [&](const Run& run) { return run.*key == blank.*key; });
  }
  return runs;
}

class Nightly {
 public:
  Nightly(const NightlyOptions& options, const Store& store)
      : options_(options), store_(store), controls_(find_controls(options.cells)) {
    Json identity;
    // All of them before a runner is reached, so that one allocation fits every cell.
    for (const Cell& cell : options.cells) check_launchable(cell, options.target);
    for (const Cell& cell : options.cells) {
      NightlyCell& entry =
          cells_.emplace_back(NightlyCell{cell, resolve_target(cell.recipe, options.target)});
      entry.target.overrides_matrix = true;
      entry.launch_key = cell.recipe.launch_key();
      describe_cell(entry.blank, cell, Exam(cell.eval));
      const Plan plan = resolve_plan(cell.recipe, preview_context(entry.target));
      identity.push_back(
          {entry.blank.recipe, entry.blank.series, entry.target.commit, plan.image, record_processes(plan)});
    }
    for (const Run& run : options.baseline_runs) {
      const auto fits = [&](const NightlyCell& entry) {
        return entry.blank.protocol_key == run.protocol_key;
      };
      if (!cells_.empty() && std::ranges::none_of(cells_, fits))
        require_same_protocol(run, cells_[0].blank.protocol, cells_[0].blank.protocol_key);
      identity.push_back(run.id);
    }
    journal_.emplace(store, sha256(dump_json(identity)).substr(0, 16), options.fresh);
    load_baselines();
  }

  NightlyResult run() {
    for (size_t index = 0; index < cells_.size(); ++index)
      cells_[index].runs = journal_->finished_runs(index);
    for (const NightlyCell& entry : cells_) {
      for (const Run& run : entry.runs) hold_image(run.surroundings.image, run.surroundings.image_digest);
    }
    if (const auto done = cells_.size() - std::ranges::count_if(cells_, &NightlyCell::wants_launch);
        done > 0) {
      say(fmt::format("Resuming: {} of {} were finished earlier (--fresh starts over)", done,
                      count_of(cells_.size(), "cell")));
    }
    NightlyResult result;
    for (std::vector<size_t> next = next_launch(); !next.empty() && may_go_on(); next = next_launch()) {
      result.launches += launch(next) ? 1 : 0;
    }
    if (interrupt_signal() == 0 && !cut_short_ && next_launch().empty()) journal_->close();
    for (NightlyCell& entry : cells_) {
      entry.blank.outcome = interrupt_signal() != 0 ? Outcome::kInterrupted : Outcome::kInconclusive;
      entry.blank.reason =
          interrupt_signal() != 0 ? "not run: interrupted" : "not run: the time budget was spent";
      result.runs.push_back(entry.runs.empty() ? entry.blank : entry.runs.back());
    }
    return result;
  }

 private:
  bool may_go_on() const {
    return interrupt_signal() == 0 && (!options_.deadline || now() < *options_.deadline);
  }

  void load_baselines() {
    std::vector<Strings> chosen;
    for (NightlyCell& entry : cells_) {
      BaselineRuns baseline{given_baseline(options_.baseline_runs, entry.blank)};
      if (baseline.runs.empty()) baseline = stored_baseline(store_, entry.blank.series);
      if (const auto& fixed = journal_->baselines();
          fixed && given_baseline(options_.baseline_runs, entry.blank).empty()) {
        const Strings& ids = fixed->at(chosen.size());
        baseline.runs = store_.runs({.series = entry.blank.series});
        std::erase_if(baseline.runs, [&](const Run& run) { return std::ranges::count(ids, run.id) == 0; });
        baseline.missing |= baseline.runs.size() < ids.size();
      }
      std::ranges::transform(baseline.runs, std::back_inserter(chosen.emplace_back()), &Run::id);
      entry.reference = reference_of(baseline, Exam(entry.cell.eval), entry.cell.gate.metric);
      entry.reference.launch_budget = entry.cell.gate.launches;
    }
    if (!journal_->baselines()) journal_->fix_baselines(chosen);
  }

  // Every cell gets its first launch before any gets a second, and controls come before those they control.
  std::vector<size_t> next_launch() const {
    const auto urgency = [](const NightlyCell& entry) {
      return std::tuple(!entry.wants_launch(), entry.runs.size(), layout_complexity(entry.cell.recipe));
    };
    const auto first = std::ranges::min_element(cells_, {}, urgency);
    std::vector<size_t> indices;
    for (size_t index = 0; index < cells_.size(); ++index) {
      if (cells_[index].wants_launch() && cells_[index].launch_key == first->launch_key)
        indices.push_back(index);
    }
    return indices;
  }

  Evaluation evaluation_of(size_t index) {
    const NightlyCell& entry = cells_[index];
    Evaluation evaluation{entry.cell, entry.reference};
    std::ranges::copy_if(entry.runs, std::back_inserter(evaluation.reference.earlier), &Run::complete);
    for (const size_t control : controls_[index]) {
      if (!cells_[control].runs.empty()) evaluation.reference.controls.push_back(cells_[control].runs.back());
    }
    if (options_.deadline) evaluation.stop_when = [this](const Answer&) { return !may_go_on(); };
    return evaluation;
  }

  // Returns whether anything was started, which a failed build prevents.
  bool launch(const std::vector<size_t>& indices) {
    Trial trial{.target = cells_[indices[0]].target, .origin = "nightly", .may_continue = [this] {
                  return may_go_on();
                }};
    for (const size_t index : indices) trial.evaluations.push_back(evaluation_of(index));
    size_t started = 0;
    size_t finished = 0;
    trial.on_started = [&](const Run& run) { journal_->note_run(indices[started++], run.id); };
    trial.on_finished = [&](const Run& run) { report(cells_[indices[finished++]], run); };
    return !run_trial(trial, store_).at(0).processes.empty();
  }

  void report(NightlyCell& entry, const Run& run) {
    entry.runs.push_back(run);
    cut_short_ = cut_short_ || (run.outcome == Outcome::kInconclusive && run.stopped_early);
    say(fmt::format("{}: {}: {}{}", run.cell, name_of(run.outcome), run.reason,
                    entry.wants_launch() ? "; it will be launched again" : ""));
    const bool judged_by_itself = !run.gated || run.outcome == Outcome::kPass;
    const bool starts = run.complete() && judged_by_itself && !run.expected && !entry.reference.baseline;
    if (const std::string unfit = starts ? unfit_as_baseline(run) : ""; !unfit.empty()) {
      warn(fmt::format("{} will not become a baseline, because {}; if it is sound, run `{}`", run.cell, unfit,
                       store_.command({"baseline", "accept", run.id})));
    }
  }

  const NightlyOptions& options_;
  const Store& store_;
  std::vector<std::vector<size_t>> controls_;
  std::vector<NightlyCell> cells_;
  std::optional<NightlyJournal> journal_;
  bool cut_short_ = false;
};

}  // namespace

std::vector<Cell> select_shard(std::vector<Cell> cells, size_t index, size_t count) {
  std::vector<std::vector<Cell>> launches = group_by_launch(std::move(cells));
  std::vector<Cell> mine;
  for (size_t launch = index - 1; launch < launches.size(); launch += count)
    std::ranges::move(launches[launch], std::back_inserter(mine));
  return mine;
}

NightlyResult run_nightly(const NightlyOptions& options, const Store& store) {
  return Nightly(options, store).run();
}

}  // namespace evalbisect
