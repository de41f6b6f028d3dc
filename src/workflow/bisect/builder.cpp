#include "workflow/bisect/builder.h"

#include <algorithm>

#include "base/clock.h"

namespace evalbisect {

LineBuilder::LineBuilder(Launcher& launcher, const Experiment& probe, const Repository* repo,
                         const SearchLine& line, const std::vector<size_t>& tried)
    : launcher_(launcher), probe_(probe), line_(line) {
  if (!probe.builds()) return;
  for (size_t point = 0; point <= line.last(); ++point) {
    if (point == 0 || needs_new_build(repo, line.points[point - 1], line.points[point])) {
      builds_.push_back(State::kMissing);
    }
    build_of_.push_back(builds_.size() - 1);
  }
  for (const size_t point : tried) {
    if (builds_[build_of_[point]] != State::kBuilt &&
        launcher.is_built(experiment_at(probe, line.points[point])))
      note_built(point);
  }
}

bool LineBuilder::needs_new_build(const Repository* repo, const SearchPoint& before,
                                  const SearchPoint& point) const {
  if (probe_.installs_candidate() && before.candidate != point.candidate) return true;
  if (before.sources != point.sources) return true;
  if (before.commit == point.commit) return false;
  const auto moves_a_pin = [&](const Source& source) {
    return !source.pin_file.empty() &&
           std::ranges::count(repo->changed_paths(point.commit), source.pin_file) > 0;
  };
  if (std::ranges::any_of(probe_.sources, moves_a_pin)) return true;
  if (probe_.build.command.empty()) return false;
  const Strings parents = repo->parents(point.commit);
  if (probe_.build.inputs.empty() || parents.empty() || parents.front() != before.commit) return true;
  return std::ranges::any_of(repo->changed_paths(point.commit),
                             [&](const std::string& path) { return launcher_.is_build_input(probe_, path); });
}

size_t LineBuilder::missing_builds(size_t first, size_t last) const {
  const std::scoped_lock lock(mutex_);
  if (builds_.empty()) return 0;
  return std::count(&builds_[build_of_[first]], &builds_[build_of_[last]] + 1, State::kMissing);
}

std::vector<double> LineBuilder::waits(double build_seconds) const {
  const std::scoped_lock lock(mutex_);
  std::vector<double> waits(line_.points.size());
  for (size_t point = 0; point < build_of_.size(); ++point) {
    const State state = builds_[build_of_[point]];
    if (state == State::kMissing) waits[point] = 1;
    const auto worker = std::ranges::find(workers_, std::to_string(build_of_[point]), &Worker::build);
    if (worker != workers_.end()) waits[point] = std::max(0.0, 1 - (now() - worker->started) / build_seconds);
    // Only a probe's own build makes a commit untestable: this one may have lacked memory beside a server.
    if (state == State::kFailed) waits[point] = 100;
  }
  return waits;
}

void LineBuilder::note_built(size_t point) {
  const std::scoped_lock lock(mutex_);
  if (!builds_.empty()) builds_[build_of_[point]] = State::kBuilt;
}

std::string LineBuilder::name_of_build(const Order& order) const {
  return order.is_special()
             ? dump_json({order.point, order.experiment.build.fresh, order.experiment.pins.reverted})
             : std::to_string(build_of_[order.point]);
}

void LineBuilder::build_ahead(std::vector<Order> orders, size_t workers) {
  const std::scoped_lock lock(mutex_);
  if (builds_.empty()) return;
  queue_ = std::move(orders);
  workers_.remove_if([](const Worker& worker) { return worker.idle; });
  while (workers_.size() < std::min(workers, queue_.size())) {
    Worker& worker = workers_.emplace_back();
    worker.thread = std::jthread([this, &worker](const std::stop_token& stop) { work(worker, stop); });
  }
}

void LineBuilder::make_way_for(const std::vector<Order>& probes) {
  std::list<Worker> abandoned;  // They are joined once the lock is free.
  const std::scoped_lock lock(mutex_);
  queue_.clear();
  std::set<std::string> needed;
  for (const Order& probe : builds_.empty() ? std::vector<Order>() : probes) {
    needed.insert(name_of_build(probe));
    if (probe.is_special()) special_.insert(name_of_build(probe));
  }
  for (auto worker = workers_.begin(); worker != workers_.end();) {
    const auto current = worker++;
    if (needed.contains(current->build)) continue;
    current->thread.request_stop();
    abandoned.splice(abandoned.end(), workers_, current);
  }
}

void LineBuilder::work(Worker& worker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!queue_.empty() && !stop.stop_requested()) {
    const Order order = std::move(queue_.front());
    queue_.erase(queue_.begin());
    State own = State::kMissing;
    State& state = order.is_special() ? own : builds_[build_of_[order.point]];
    if (state != State::kMissing || (order.is_special() && !special_.insert(name_of_build(order)).second))
      continue;
    state = State::kBuilding;
    worker.build = name_of_build(order);
    worker.started = now();
    lock.unlock();
    State result = State::kBuilt;
    try {
      const Launcher::Built built = launcher_.build(order.experiment, stop);
      built_ahead_ += built == Launcher::Built::kAlready ? 0 : 1;
      if (built == Launcher::Built::kFailed) result = State::kFailed;
    } catch (const std::exception&) {
      result = State::kMissing;  // A probe that needs this build will meet the same trouble, and report it.
    }
    lock.lock();
    state = result;
    worker.build.clear();
  }
  worker.idle = true;
}

}  // namespace evalbisect
