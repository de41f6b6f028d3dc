#include "workflow/bisect/probe_pool.h"

#include <algorithm>

#include "base/clock.h"
#include "base/interrupt.h"

namespace evalbisect {

void ProbePool::start(const Launcher& launcher, size_t point, ProbeOrder order, double delay) {
  Worker& worker = workers_.emplace_back();
  worker.point = point;
  std::packaged_task<MarkedRun(std::stop_token)> task(
      [&launcher, &worker, order = std::move(order), due = now() + delay](const std::stop_token& stop) {
        for (; now() < due; pause_for(0.02)) {
          if (stop.stop_requested()) throw Interrupted();
        }
        return launcher.launch(order, worker.progress, stop);
      });
  worker.result = task.get_future();
  worker.thread = std::jthread(std::move(task));
}

std::vector<size_t> ProbePool::running() const {
  std::vector<size_t> points;
  std::ranges::transform(workers_, std::back_inserter(points), &Worker::point);
  return points;
}

bool ProbePool::building() const {
  return std::ranges::any_of(workers_, [](const Worker& worker) { return !worker.progress.prepared; });
}

std::string ProbePool::activity() const {
  Strings parts;
  for (const Worker& worker : workers_) {
    const size_t answered = worker.progress.answered;
    parts.push_back(!worker.progress.prepared  ? "building"
                    : !worker.progress.serving ? "starting"
                    : answered == 0            ? "asking"
                                               : count_of(answered, "answer"));
  }
  return join(parts, ", ");
}

std::optional<ProbePool::Finished> ProbePool::take(double seconds) {
  const std::chrono::duration<double> share(seconds /
                                            static_cast<double>(std::max<size_t>(1, workers_.size())));
  for (auto worker = workers_.begin(); worker != workers_.end(); ++worker) {
    if (worker->result.wait_for(share) != std::future_status::ready) continue;
    const size_t point = worker->point;
    std::future<MarkedRun> result = std::move(worker->result);
    workers_.erase(worker);
    return Finished{point, result.get()};
  }
  return std::nullopt;
}

std::vector<ProbePool::Finished> ProbePool::cancel() {
  for (Worker& worker : workers_) worker.thread.request_stop();
  std::vector<Finished> left;
  while (!workers_.empty()) {
    try {
      if (auto finished = take(0.1)) left.push_back(std::move(*finished));
    } catch (const Interrupted&) {
      continue;  // It had not begun a run.
    }
  }
  return left;
}

}  // namespace evalbisect
