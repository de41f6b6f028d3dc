#include "workflow/nightly.h"

#include <fmt/format.h>

#include "base/interrupt.h"
#include "store/run_folder.h"
#include "workflow/baselines.h"
#include "workflow/controls.h"
#include "workflow/quarantine.h"

namespace evalbisect {
namespace {

struct NightlyCell {
  Evaluation evaluation;
  std::optional<Run> last;
  std::string series;
  Scatter scatter;  // Of its sound runs before tonight.

  bool wants_launch() const { return !last || (last->is_evidence() && last->gate.launch_again); }
};

// Of the runs given on the command line: those of this very cell, else those of its protocol.
std::vector<Run> given_baseline(std::vector<Run> given, const Experiment& cell, const std::string& series) {
  const bool has_own = std::ranges::count(given, series, &Run::series) > 0;
  std::erase_if(given, [&](const Run& run) {
    return has_own ? run.series != series : run.protocol_key != cell.protocol.key();
  });
  return given;
}

BaselineRuns as_baseline(std::vector<Run> given) {
  std::vector<const Run*> runs;
  for (const Run& run : given) {
    if (std::ranges::count(runs, run.id, &Run::id) == 0) runs.push_back(&run);
  }
  const Scatter scatter = scatter_of(runs);
  return {.runs = std::move(given), .scatter = scatter};
}

// Says what the run does to its cell's baseline, where that would surprise.
std::string baseline_warning(const Run& run, bool has_baseline, bool from_history, const Store& store) {
  if (run.is_probe() || run.patched) return "";  // It joins no baseline.
  if (run.outcome == Outcome::kPass && is_clear_improvement(run))
    return "it clearly improved; two such runs in a row start its baseline afresh, unless that is pinned";
  const std::string accept = store.command({"baseline", "accept", run.id});
  if (run.outcome == Outcome::kAccuracyRegression && may_be_its_baselines_luck(run) && from_history) {
    return fmt::format(
        "its baseline is a single run, which may have been lucky; if this score is the usual one, run `{}`",
        accept);
  }
  const bool judged_by_itself = !run.gated || run.outcome == Outcome::kPass;
  const bool starts = run.complete() && judged_by_itself && !run.expected && !has_baseline;
  const std::string unfit = starts ? unfit_as_baseline(run) : "";
  if (unfit.empty()) return "";
  return fmt::format("it will not become a baseline, because {}; if it is sound, run `{}`", unfit, accept);
}

void note_baseline(Run& run, const BaselineRuns& baseline) {
  record_baseline_differences(run, baseline.runs);
  if (!baseline.warning.empty()) run.notes.push_back(baseline.warning);
}

// Nothing unless its score was judged.
std::optional<double> p_value_of(const std::optional<Run>& run) {
  if (!run || run->expected) return std::nullopt;
  return run->outcome == Outcome::kAccuracyRegression && run->stopped_early ? 0 : run->gate.p_value;
}

class Nightly {
 public:
  Nightly(const NightlyOptions& options, Launcher& launcher, const Store& store, const RunReader& reader)
      : options_(options),
        reader_(reader),
        session_(launcher, store, {.origin = options.origin, .tries = 2, .deadline = options.deadline}) {
    // All of them before a runner is reached, so that one allocation fits every cell, and so that a branch
    // that moves does not change what is tested.
    std::vector<Experiment> pinned;
    Json identity;
    for (const Experiment& given : options.cells) {
      const Experiment& cell = pinned.emplace_back(launcher.pin(given));
      cells_.push_back({{cell}});
      // Only a whole score can show that a known drop has grown.
      if (options.quarantine.contains(cell.label()))
        cells_.back().evaluation.experiment.gate.early_stop = false;
      identity.push_back(
          {cell.trial_key(), cell.pins.commit, cell.gate, cell.expect, cell.questions.fingerprint});
    }
    for (const Run& run : options.baseline_runs) {
      const auto fits = [&](const Experiment& cell) { return cell.protocol.key() == run.protocol_key; };
      const auto cell = std::ranges::find_if(pinned, fits);
      if (!pinned.empty())
        make_baseline({&run, 1}, cell == pinned.end() ? pinned[0] : *cell);  // Throws if it cannot serve.
      identity.push_back(run.id);
    }
    if (!options.own_baselines.empty()) identity.push_back({options.origin, options.quick});
    if (!options.quarantine.empty()) identity.push_back(options.quarantine);
    controls_ = find_controls(pinned);
    launches_ = group_by_launch(pinned);
    std::ranges::stable_sort(launches_, {}, [&](const std::vector<size_t>& launch) {
      return layout_complexity(pinned[launch[0]]);
    });
    session_.open_job(dump_json(identity), Session::Resume::kNightly, options.fresh);
    history_.emplace(session_, reader);
  }

  // Every cell gets its first launch before any gets a second, and controls come before those they control.
  NightlyResult run() {
    if (!session_.runs().empty())
      session_.launcher.say(
          "Resuming an unfinished nightly; its results count where the same thing is under test (--fresh "
          "starts over)");
    while (std::ranges::any_of(cells_, &NightlyCell::wants_launch) && !session_.out_of_time()) {
      for (std::vector<size_t> launch : launches_) {
        std::erase_if(launch, [&](size_t index) { return !cells_[index].wants_launch(); });
        if (!launch.empty() && !session_.out_of_time()) obtain(launch);
      }
    }
    NightlyResult result{.launches =
                             static_cast<int>(session_.costs().launches - session_.costs().resumed_launches)};
    bool complete = interrupt_signal() == 0;
    for (const NightlyCell& cell : cells_) {
      complete &= !cell.wants_launch() && !cell.last->out_of_time;
      result.runs.push_back(cell.last ? *cell.last : not_run(cell.evaluation.experiment));
    }
    if (complete) session_.close_job();
    return result;
  }

 private:
  static Run not_run(const Experiment& cell) {
    Run run = describe_run_of(cell);
    run.outcome = interrupt_signal() != 0 ? Outcome::kInterrupted : Outcome::kInconclusive;
    run.reason = interrupt_signal() != 0 ? "not run: interrupted" : "not run: the time budget was spent";
    return run;
  }

  void prepare(const std::vector<size_t>& launch) {
    const Experiment first = session_.identify(cells_[launch[0]].evaluation.experiment);
    for (const size_t index : launch) {
      Experiment& cell = cells_[index].evaluation.experiment;
      if (cell.vendor != first.vendor) cell = session_.identify(cell);
      std::tie(cell.pins, cell.obstacle) = std::tie(first.pins, first.obstacle);
      const std::string& series = cells_[index].series = cell.series_key();
      const auto own = options_.own_baselines.find(cell.label());
      const std::vector<Run> given = given_baseline(options_.baseline_runs, cell, series);
      const BaselineRuns baseline = own != options_.own_baselines.end() ? as_baseline(own->second)
                                    : given.empty()                     ? history_->baseline(cell, series)
                                                                        : as_baseline(given);
      cells_[index].scatter = baseline.scatter;
      Reference& reference = cells_[index].evaluation.reference;
      reference = reference_of(baseline, cell, reader_);
      reference.launch_budget = cell.gate.launches;
      reference.stop_if_same_fingerprint = options_.quick;
      cells_[index].evaluation.annotate = [this, baseline,
                                           has_baseline = reference.baseline.has_value()](Run& run) {
        note_baseline(run, baseline);
        std::ranges::copy(options_.warnings, std::back_inserter(run.notes));
        const bool from_history = options_.baseline_runs.empty() && options_.own_baselines.empty();
        const std::string warning = baseline_warning(run, has_baseline, from_history, session_.store);
        if (!warning.empty()) session_.launcher.warn(run.cell + ": " + run.notes.emplace_back(warning));
        note_quarantine(run);
      };
    }
  }

  void note_quarantine(Run& run) const {
    const auto entries = options_.quarantine.find(run.cell);
    if (entries == options_.quarantine.end() && run.exit_code() == kExitFault)
      std::ranges::copy(options_.unused_quarantine, std::back_inserter(run.notes));
    if (entries == options_.quarantine.end() || run.series.empty()) return;
    std::vector<Run> earlier = session_.store.runs({.series = run.series});
    std::erase_if(earlier, [&](const Run& other) {
      return other.origin != "nightly" || other.patched ||
             (!other.branch.empty() && other.branch != run.branch);
    });
    run.quarantine = apply_quarantine(entries->second, run, earlier);
  }

  // A stored verdict never changes, so the other cells count by what they have shown before this launch.
  void consult_other_cells(NightlyCell& cell) const {
    std::vector<double> others;
    for (const NightlyCell& other : cells_) {
      if (const auto p = p_value_of(other.last); p && &other != &cell) others.push_back(*p);
    }
    Reference& reference = cell.evaluation.reference;
    reference.share_of_alpha =
        share_of_night(cells_.size() + options_.cells_elsewhere, std::move(others),
                       cell.evaluation.experiment.gate.alpha.value_or(GateSettings().alpha));
    if (reference.baseline)
      reference.baseline->noise = learn_noise(cell.scatter, history_->scatter_beside(cell.series, rises_));
  }

  void obtain(const std::vector<size_t>& launch) {
    if (!cells_[launch[0]].last) prepare(launch);
    std::vector<Evaluation> evaluations;
    for (const size_t index : launch) {
      consult_other_cells(cells_[index]);
      Evaluation& evaluation = evaluations.emplace_back(cells_[index].evaluation);
      for (const size_t control : controls_[index]) {
        const std::optional<Run>& run = cells_[control].last;
        if (auto fingerprint = run ? load_fingerprint(*run) : std::nullopt)
          evaluation.reference.controls[run->cell] = std::move(*fingerprint);
      }
    }
    for (auto index = launch.begin(); std::optional<Run> & run : session_.obtain(std::move(evaluations))) {
      NightlyCell& cell = cells_[*index++];
      if (run) record(cell, std::move(*run));
    }
  }

  void record(NightlyCell& cell, Run made) {
    const Run& run = cell.last.emplace(std::move(made));
    Evaluation& next = cell.evaluation;
    ++next.nth;
    if (cell.wants_launch()) next.reference.earlier.push_back(reader_.marks(run, next.experiment));
    rises_.emplace(cell.series, scatter_of_rise(run));
    session_.launcher.say(fmt::format("{}: {}: {}{}", run.cell, name_of(run.outcome), run.reason,
                                      cell.wants_launch() ? "; it will be launched again" : ""));
  }

  const NightlyOptions& options_;
  const RunReader& reader_;
  Session session_;
  std::optional<StoredHistory> history_;
  std::map<std::string, Scatter> rises_;  // Of tonight's first launches, by series.
  std::vector<NightlyCell> cells_;
  std::vector<std::vector<size_t>> controls_, launches_;
};

}  // namespace

std::vector<Experiment> select_shard(std::vector<Experiment> cells, size_t index, size_t count) {
  const std::vector<std::vector<size_t>> launches = group_by_launch(cells);
  std::vector<Experiment> mine;
  for (size_t launch = index - 1; launch < launches.size(); launch += count) {
    for (const size_t cell : launches[launch]) mine.push_back(std::move(cells[cell]));
  }
  return mine;
}

NightlyResult run_nightly(const NightlyOptions& options, Launcher& launcher, const Store& store,
                          const RunReader& reader) {
  return Nightly(options, launcher, store, reader).run();
}

Run run_once(const Experiment& cell, const std::vector<Run>& baseline_runs, bool use_store,
             Launcher& launcher, const Store& store, std::optional<double> keep_for) {
  Session session(launcher, store, {.origin = "run", .tries = 1, .keep_for = keep_for});
  Evaluation evaluation{launcher.pin(cell)};
  if (!baseline_runs.empty()) {
    evaluation.reference.baseline = make_baseline(baseline_runs, evaluation.experiment);
    evaluation.annotate = [&](Run& run) { record_baseline_differences(run, baseline_runs); };
  } else if (use_store &&
             (!store.runs({.name = cell.name}).empty() || fs::exists(store.root() / "baselines"))) {
    evaluation.experiment = session.identify(evaluation.experiment);
    const std::string series = evaluation.experiment.series_key();
    const RunReader reader;
    StoredHistory history(session, reader);
    const BaselineRuns baseline = history.baseline(evaluation.experiment, series);
    evaluation.reference = reference_of(baseline, evaluation.experiment);
    evaluation.annotate = [baseline](Run& run) { note_baseline(run, baseline); };
    if (evaluation.reference.baseline)
      evaluation.reference.baseline->noise = learn_noise(baseline.scatter, history.scatter_beside(series));
  }
  const std::optional<Run> run = session.obtain({evaluation})[0];
  if (!run) throw Interrupted();
  return *run;
}

}  // namespace evalbisect
