#include "workflow/bisect/builder.h"

#include <algorithm>

#include "base/clock.h"

namespace evalbisect {

LineBuilder::LineBuilder(Launcher& launcher, const Experiment& probe, const Repository* repo,
                         const SearchLine& line, const std::vector<size_t>& tried)
    : launcher_(launcher), probe_(probe), line_(line) {
  if (probe.build.command.empty()) return;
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
  if (before.commit == point.commit) return false;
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
    if (state == State::kBuilding) waits[point] = std::max(0.0, 1 - (now() - started_) / build_seconds);
    // Only a probe's own build makes a commit untestable: this one may have lacked memory beside a server.
    if (state == State::kFailed) waits[point] = 100;
  }
  return waits;
}

void LineBuilder::note_built(size_t point) {
  const std::scoped_lock lock(mutex_);
  if (!builds_.empty()) builds_[build_of_[point]] = State::kBuilt;
}

void LineBuilder::build_ahead(std::vector<size_t> points) {
  const std::scoped_lock lock(mutex_);
  if (builds_.empty()) return;
  std::erase_if(points, [&](size_t point) { return builds_[build_of_[point]] != State::kMissing; });
  queue_ = std::move(points);
  if (working_ || queue_.empty()) return;
  working_ = true;
  thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

void LineBuilder::make_way_for(const std::vector<size_t>& points) {
  {
    const std::scoped_lock lock(mutex_);
    queue_.clear();
    const auto under_way = [&](size_t point) { return builds_[build_of_[point]] == State::kBuilding; };
    if (builds_.empty() || std::ranges::any_of(points, under_way)) return;
  }
  thread_ = {};
}

void LineBuilder::work(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (!queue_.empty() && !stop.stop_requested()) {
    const size_t point = queue_.front();
    queue_.erase(queue_.begin());
    State& state = builds_[build_of_[point]];
    if (state != State::kMissing) continue;
    state = State::kBuilding;
    started_ = now();
    lock.unlock();
    State result = State::kBuilt;
    try {
      const Launcher::Built built = launcher_.build(experiment_at(probe_, line_.points[point]), stop);
      built_ahead_ += built == Launcher::Built::kAlready ? 0 : 1;
      if (built == Launcher::Built::kFailed) result = State::kFailed;
    } catch (const std::exception&) {
      result = State::kMissing;  // A probe that needs this build will meet the same trouble, and report it.
    }
    lock.lock();
    state = result;
  }
  working_ = false;
}

}  // namespace evalbisect
