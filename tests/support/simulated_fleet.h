#pragma once

#include <fmt/format.h>

#include "support/simulated_engine.h"
#include "support/simulated_launcher.h"
#include "workflow/nightly.h"

namespace evalbisect::simulated {

// Cells of the simulated engine under the real nightly. The runs stay in memory, so a night takes a moment.
class FakeFleet : public FakeLauncher, public RunReader {
 public:
  struct Cell {
    double tau = 0.006;
    double drop = 0;
    std::vector<double> shifts;  // Those of its next launches, last first, in place of random ones.
  };

  FakeFleet(std::vector<Cell> each, Random& random) : cells(std::move(each)), random_(random) {}

  // Of the cells from `first` on. With fewer than all, it is one shard of the night.
  NightlyResult night(size_t first = 0, size_t count = SIZE_MAX) {
    NightlyOptions options;
    for (size_t index = first; index < cells.size() && options.cells.size() < count; ++index) {
      options.cells.push_back({.name = std::to_string(index), .services = {{"server"}}});
      options.cells.back().gate.metric = kMetric;
      options.cells.back().questions.limit = 1;  // All are asked; listing them would only slow the keys down.
    }
    options.cells_elsewhere = cells.size() - options.cells.size();
    tonight_ = random_.normal();
    return run_nightly(options, *this, store, *this);
  }

  std::vector<Run> launch(const LaunchOrder& order, LaunchProgress& /*progress*/) override {
    const Evaluation& evaluation = order.evaluations.at(0);
    const Experiment& experiment = evaluation.experiment;
    std::string& series = series_[experiment.name];
    if (series.empty()) series = experiment.series_key();
    const std::string id = fmt::format("{:08}", marks_.size());
    std::vector<int> rows(questions.chances.size());
    std::iota(rows.begin(), rows.end(), 0);
    Run run{.id = id, .finished = true, .tally = {.planned = static_cast<int>(rows.size())}};
    std::tie(run.name, run.launch, run.origin, run.started, run.series, run.protocol_key) =
        std::tuple(experiment.name, id, order.origin, id, series, experiment.protocol.key());
    run.processes.resize(1);
    Judge judge(experiment.gate, evaluation.reference, rows);
    ask(cells[std::stoul(experiment.name)], judge, run.tally);
    run.stopped_early = run.tally.answered < run.tally.planned;
    judge.conclude(run, std::span(answers_).first(run.tally.answered));
    return {history.emplace_back(std::move(run))};
  }

  std::vector<Run> runs(const Store& /*store*/) const override { return history; }
  bool has_whole_answers(const Run& /*run*/) const override { return true; }
  BaselineRun marks(const Run& run, const Experiment& /*experiment*/) const override {
    return {run.id, run.base, marks_[std::stoul(run.id)]};
  }

  std::vector<Cell> cells;
  Questions questions = usual_questions();
  double shared = 0;  // The share of the launch noise's variance that is common to a whole night.
  std::vector<Run> history;

 private:
  static constexpr const char* kMetric = "strict-match";

  void ask(Cell& cell, Judge& judge, Tally& tally) {
    double shift = cell.tau * (std::sqrt(shared) * tonight_ + std::sqrt(1 - shared) * random_.normal());
    if (!cell.shifts.empty()) {
      shift = cell.shifts.back();
      cell.shifts.pop_back();
    }
    std::string& marks = marks_.emplace_back(questions.chances.size(), '-');
    answers_.resize(marks.size());
    for (const size_t row : random_.order(marks.size())) {
      Answer& answer = answers_[tally.answered++];
      answer.row = static_cast<int>(row);
      answer.correct = random_.chance(questions.chance(row, shift, cell.drop));
      marks[row] = answer.correct ? '1' : '0';
      tally.correct += answer.correct ? 1 : 0;
      judge.add(answer.row, answer.correct);
      if (judge.decided()) break;
    }
    tally.accuracy = tally.metrics[kMetric] = 1.0 * tally.correct / tally.answered;
  }

  Random& random_;
  double tonight_ = 0;
  std::map<std::string, std::string> series_;
  std::vector<std::string> marks_;  // By id.
  std::vector<Answer> answers_;
};

}  // namespace evalbisect::simulated
