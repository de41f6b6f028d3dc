#pragma once

#include <mutex>

#include "base/hash.h"
#include "base/process.h"
#include "model/recipe_editor.h"
#include "stats/judge.h"
#include "store/run_folder.h"
#include "trial/session.h"

namespace evalbisect::simulated {

// Starts nothing. `world` says how an experiment fares; the real gate judges it, and the real store keeps it.
class FakeLauncher : public Launcher {
 public:
  struct Fate {
    double accuracy = 0.9;
    std::optional<Outcome> fault;
  };

  Experiment pin(Experiment experiment) override {
    experiment.rows.resize(experiment.questions.limit.value_or(100));
    for (int row = 0; int& entry : experiment.rows) entry = row++;
    return experiment;
  }
  Experiment identify(Experiment experiment) override {
    experiment.pins.hardware = "a GPU";
    experiment.pins.installation = installation;
    return experiment;
  }
  std::vector<Run> launch(const LaunchOrder& order, LaunchProgress& /*progress*/) override {
    const std::scoped_lock lock(mutex_);
    launched.push_back(order.evaluations[0].experiment);
    std::vector<Run> runs;
    for (const Evaluation& evaluation : order.evaluations) {
      if (runs.empty() || runs.back().is_evidence()) runs.push_back(evaluate(evaluation, order));
    }
    return runs;
  }
  Strings machines(const Experiment& /*experiment*/) override { return hosts; }
  std::optional<std::string> revert_patch(const Pins& /*pins*/, const std::string& commit) const override {
    return "revert " + commit;
  }
  std::map<std::string, SourceRecord> sources(const Experiment& experiment) const override {
    std::map<std::string, SourceRecord> records;
    for (const auto& [name, pin] : experiment.pins.sources) records[name] = {pin};
    return records;
  }
  std::string submodule_history(const Pins& /*pins*/, const std::string& path,
                                const Strings& /*commits*/) override {
    throw std::runtime_error("there is no history of " + path);
  }
  Strings releases(const Experiment& /*experiment*/, const std::string& /*package*/) override { return {}; }
  void hold_image(const Run& /*run*/) override {}
  Built build(const Experiment& /*experiment*/, const std::stop_token& /*stop*/) override {
    return Built::kAlready;
  }
  bool is_built(const Experiment& /*experiment*/) override { return true; }
  bool is_build_input(const Experiment& /*experiment*/, const std::string& /*path*/) const override {
    return true;
  }
  bool builds_in_place() const override { return true; }
  void say(const std::string& /*line*/) override {}
  void warn(const std::string& /*line*/) override {}
  void show_status(const std::string& /*line*/) override {}

  TempDir dir;
  Store store{dir.path() / "store"};
  std::function<Fate(const Experiment&)> world = [](const Experiment&) { return Fate(); };
  std::string installation = "1";
  Strings hosts;
  std::vector<Experiment> launched;

 private:
  Run evaluate(const Evaluation& evaluation, const LaunchOrder& order) {
    const Experiment cell =
        evaluation.experiment.pins.hardware.empty() ? identify(evaluation.experiment) : evaluation.experiment;
    const Fate fate = world(cell);
    Run run = describe_run_of(cell);
    std::tie(run.origin, run.job, run.launch) =
        std::tuple(order.origin, order.job, std::to_string(launched.size()));
    std::tie(run.series, run.trial_key, run.base, run.base_from) =
        std::tuple(cell.series_key(), cell.trial_key(), cell.pins.commit, "commit");
    run.inputs = {.repo = cell.pins.repo, .variables = cell.recipe.variables};
    run.sources = sources(cell);
    run.processes.resize(1);
    run.surroundings.host = cell.pins.machine;
    run.clean_build = true;
    RunWriter writer(store.folder("runs"), run);
    Judge judge(cell.gate, evaluation.reference, cell.rows);
    std::vector<Answer> answers;
    for (const int row : fate.fault ? std::vector<int>() : cell.rows) {
      const bool correct = row * 37 % 100 < fate.accuracy * 100;
      const Answer& answer = answers.emplace_back(
          Answer{.row = row, .position = row, .correct = correct, .metrics = {{cell.gate.metric, correct}}});
      writer.add(answer);
      judge.add(row, correct);
      run.tally.correct += correct ? 1 : 0;
      run.tally.accuracy = 1.0 * run.tally.correct / ++run.tally.answered;
      const SentAnswer sent{static_cast<size_t>(row), correct};
      if (judge.decided() || (evaluation.stop_when && evaluation.stop_when({&sent, 1}, true))) break;
    }
    run.tally.metrics[cell.gate.metric] = run.tally.accuracy.value_or(0);
    run.stopped_early = answers.size() < cell.rows.size();
    if (!fate.fault) judge.conclude(run, answers);
    run.outcome = fate.fault.value_or(run.outcome);
    run.finished = true;
    if (evaluation.annotate) evaluation.annotate(run);
    writer.finish(run);
    return run;
  }

  std::mutex mutex_;
};

// Its recipes are only their `variables`, each of which is a change from the simplest stack.
class FakeEditor : public RecipeEditor {
 public:
  Experiment with(const Experiment& experiment,
                  const std::map<std::string, JsonText>& /*keys*/) const override {
    return experiment;
  }
  Experiment recipe_of(const Run& /*run*/, const Experiment& like) const override { return like; }
  std::string file_text(const Experiment& experiment) const override {
    return dump_json(experiment.variables);
  }
  ChangeList changes(const Experiment& bad, const std::optional<Experiment>& /*good*/,
                     bool /*fix*/) const override {
    Strings names;
    for (const auto& variable : bad.variables) names.push_back(variable.first);
    return {names, names, [bad, names](const ChangeSet& applied) {
              Experiment cell = bad;
              cell.variables.clear();
              for (const size_t index : applied) cell.variables[names[index]] = "1";
              return cell;
            }};
  }
};

// A new repository with one line of commits, oldest first.
inline Strings make_commits(const fs::path& repo, int count) {
  std::string stream;
  for (int commit = 0; commit < count; ++commit)
    stream += "commit refs/heads/main\ncommitter t <t@example.invalid> 1 +0000\ndata 1\nc\n";
  run_command({{"git", "init", "-q", "-b", "main", repo}});
  run_command({{"git", "-C", repo, "fast-import"}}, 60, stream);
  return split(trim(run_command({{"git", "-C", repo, "rev-list", "--reverse", "main"}}).output), '\n');
}

}  // namespace evalbisect::simulated
