#include "trial/session.h"

#include <fcntl.h>
#include <fmt/format.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "trial/baseline.h"

namespace evalbisect {
namespace {

// A moving image tag makes tonight's command look like last night's.
constexpr double kLongestNightlyPause = 12 * 3600;

std::optional<double> mean_seconds(const std::vector<Run>& runs, const Strings& phases) {
  double sum = 0;
  double count = 0;
  for (const Run& run : runs) {
    double seconds = 0;
    for (const std::string& phase : phases)
      seconds += run.is_evidence() && run.seconds.contains(phase) ? run.seconds.at(phase) : 0;
    sum += seconds;
    count += seconds > 0 ? 1 : 0;
  }
  return count == 0 ? std::nullopt : std::optional(sum / count);
}

}  // namespace

Session::Session(Launcher& outside, const Store& records, SessionOptions options)
    : launcher(outside), store(records), options_(std::move(options)) {}

void Session::open_job(const std::string& identity, Resume how, bool fresh) {
  const std::string key = sha256(options_.origin + identity).substr(0, 16);
  record_ = (how == Resume::kPreview ? store.root() / "searches" : store.folder("searches")) / key;
  if (how != Resume::kPreview) lock_ = try_lock(record_);
  if (how == Resume::kSearch && !lock_)
    throw InputError("another evalbisect is running this search in " + store.root().string());
  job_ = fresh || (how == Resume::kNightly && !lock_) ? "" : try_read_file(record_).value_or("");
  std::vector<Run> earlier = job_.empty() ? std::vector<Run>() : store.runs({.job = job_});
  if (earlier.empty() || (how == Resume::kNightly && earlier[0].started < timestamp(kLongestNightlyPause))) {
    job_ = key + "-attempt-" + random_hex(8);
    if (lock_) write_all(open_file(record_, O_WRONLY | O_TRUNC).get(), job_, record_);
    return;
  }
  for (const Run& summary : earlier) {
    auto run =
        unless_damaged("run " + summary.id, [&] { return load_answers(summary), load_run(summary.dir); });
    if (run) launcher.hold_image(runs_.emplace_back(std::move(*run)));
  }
  resumed_launches_ = costs().launches;
}

void Session::close_job() {
  if (lock_) fs::remove(record_);
}

// What broke the machine may need a while to pass.
void Session::pause_after(int faults) const {
  pause_for(faults * std::clamp(costs().launch_seconds.value_or(0) / 10, 0.25, 60.0));
}

Experiment Session::identify(Experiment experiment) {
  const Deadline deadline(options_.deadline);
  for (int faults = 0; faults < options_.tries; ++faults) {
    try {
      if (faults > 0) pause_after(faults);
      experiment.obstacle.clear();
      return launcher.identify(experiment);
    } catch (const InputError&) {
      throw;
    } catch (const std::exception& error) {
      experiment.obstacle = error.what();
    }
  }
  return experiment;
}

std::vector<Run> Session::runs(size_t first) const {
  const std::scoped_lock lock(mutex_);
  return {runs_.begin() + static_cast<ptrdiff_t>(first), runs_.end()};
}

std::vector<std::optional<Run>> Session::launch(std::vector<Evaluation> evaluations,
                                                LaunchProgress& progress) {
  const Deadline deadline(options_.deadline);
  std::vector<std::optional<Run>> results(evaluations.size());
  std::vector<int> faults(evaluations.size());
  LaunchOrder order{std::move(evaluations), options_.origin, job_, options_.quiet, options_.keep_for};
  // Only the last run of a launch can be the machine's fault alone, so those that are left stay together.
  for (size_t first = 0; !order.evaluations.empty() && stop_reason().empty();) {
    try {
      if (faults[first] > 0) pause_after(faults[first]);
    } catch (const Interrupted&) {
      break;
    }
    const std::vector<Run> made = launcher.launch(order, progress);
    const std::scoped_lock lock(mutex_);
    runs_.insert(runs_.end(), made.begin(), made.end());
    bool again = false;
    for (size_t index = first; const Run& run : made) {
      results[index] = run;
      const bool may_pass =
          run.outcome == Outcome::kInfrastructure && order.evaluations[0].experiment.obstacle.empty();
      again |= may_pass && ++faults[index] < options_.tries;
      ++index;
      if (again) {
        launcher.say(
            fmt::format("{}: {}: {}; it will be launched again", run.cell, name_of(run.outcome), run.reason));
        order.evaluations[0].experiment.pins.machine.clear();
        continue;
      }
      order.evaluations.erase(order.evaluations.begin());
      first = index;
    }
    if (made.back().outcome == Outcome::kInterrupted) break;
  }
  return results;
}

std::vector<std::optional<Run>> Session::obtain(std::vector<Evaluation> evaluations) {
  std::vector<std::optional<Run>> results;
  std::vector<Evaluation> missing;
  for (Evaluation& evaluation : evaluations) {
    std::vector<Run> stored = job_.empty() ? std::vector<Run>() : runs();
    std::erase_if(stored, [key = evaluation.experiment.trial_key()](const Run& run) {
      return run.trial_key != key || !run.is_evidence();
    });
    if (!results.emplace_back(evaluation.nth < stored.size() ? std::optional(stored[evaluation.nth])
                                                             : std::nullopt))
      missing.push_back(std::move(evaluation));
  }
  LaunchProgress unwatched;
  std::vector<std::optional<Run>> launched = launch(std::move(missing), unwatched);
  for (auto next = launched.begin(); std::optional<Run> & result : results) {
    if (!result) result = std::move(*next++);
  }
  return results;
}

std::optional<Run> Session::obtain_verdict(Evaluation evaluation, size_t& nth) {
  for (std::optional<Run> last;;) {
    evaluation.nth = nth++;
    std::optional<Run> run = obtain({evaluation})[0];
    if (!run || !run->gate.launch_again) return run || !job_.empty() ? run : last;
    evaluation.reference.earlier.push_back(marks_for(*run, evaluation.experiment));
    last = std::move(run);
  }
}

void Session::start(size_t label, Evaluation evaluation) {
  Worker& worker = workers_.emplace_back();
  worker.label = label;
  std::packaged_task<std::optional<Run>(std::stop_token)> task(
      [this, &worker, evaluation = std::move(evaluation)](const std::stop_token& stop) {
        stop_thread_with(stop);
        mute_thread_status();
        return launch({evaluation}, worker.progress)[0];
      });
  worker.result = task.get_future();
  worker.thread = std::jthread(std::move(task));
}

std::optional<Session::Finished> Session::wait(double seconds) {
  const std::chrono::duration<double> share(seconds /
                                            static_cast<double>(std::max<size_t>(1, workers_.size())));
  for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
    if (worker->result.wait_for(share) != std::future_status::ready) continue;
    const size_t label = worker->label;
    auto result = std::move(worker->result);
    workers_.erase(worker);
    return Finished{label, result.get()};
  }
  return std::nullopt;
}

void Session::cancel() {
  for (Worker& worker : workers_) worker.thread.request_stop();
  workers_.clear();
}

std::vector<size_t> Session::running() const {
  std::vector<size_t> labels;
  std::ranges::transform(workers_, std::back_inserter(labels), &Worker::label);
  return labels;
}

bool Session::building() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) {
    return worker.progress.phase == LaunchProgress::Phase::kBuilding;
  });
}

std::string Session::activity() const {
  constexpr std::array kPhases{"building", "starting", "asking"};
  Strings parts;
  for (const Worker& worker : workers_) {
    const size_t answered = worker.progress.answered;
    parts.push_back(answered > 0 ? count_of(answered, "answer")
                                 : kPhases.at(static_cast<size_t>(worker.progress.phase.load())));
  }
  return join(parts, ", ");
}

bool Session::out_of_time() const { return interrupt_signal() != 0 || now() >= options_.deadline; }

std::string Session::stop_reason() const {
  if (out_of_time()) return interrupt_signal() != 0 ? "interrupted" : "the time budget is spent";
  if (options_.max_launches == SIZE_MAX || costs().launches < options_.max_launches) return "";
  return fmt::format("its budget of {} is spent", count_of(options_.max_launches, "launch", "launches"));
}

Session::Costs Session::costs() const {
  const std::scoped_lock lock(mutex_);
  Costs costs = costs_of(runs_);
  costs.resumed_launches = resumed_launches_;
  return costs;
}

Session::Costs costs_of(const std::vector<Run>& runs) {
  Session::Costs costs{.launch_seconds = mean_seconds(runs, {"startup", "eval"}),
                       .build_seconds = mean_seconds(runs, {"build"})};
  std::set<std::string> launches;
  for (const Run& run : runs) {
    if (run.launched()) launches.insert(run.launch);
    costs.questions += run.tally.answered + run.tally.failed_requests;
    costs.builds +=
        run.outcome == Outcome::kBuildFailed || (run.seconds.contains("build") && run.seconds.at("build") > 0)
            ? 1
            : 0;
  }
  costs.launches = launches.size();
  return costs;
}

}  // namespace evalbisect
