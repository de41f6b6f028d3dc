#include "workflow/bisect/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "stats/paired.h"

namespace evalbisect {
namespace {

constexpr int kTriesPerPoint =
    3;  // After so many infrastructure faults a point is untestable, for this call.

std::string point_label(const SearchLine& line, size_t point) {
  return line.points[point].name.substr(0, line.over_commits ? 10 : std::string::npos);
}

std::string trial_summary(const Run& run) {
  if (failure_of(run) || !is_evidence(run) || run.outcome == Outcome::kBuildFailed) {
    return name_of(run.outcome) + ": " + one_line(run.reason);
  }
  return run.tally.answered == 0 ? (run.fingerprinted ? "fingerprinted" : "started")
                                 : fmt::format("{} of {} right", run.tally.correct, run.tally.answered);
}

}  // namespace

Stage::Stage(BisectSession& session, const Launcher& launcher, SearchLine line,
             std::optional<Symptom> symptom)
    : session_(session),
      launcher_(launcher),
      line_(std::move(line)),
      past_(past_of_line(session.options, session.store, launcher, session.repo.get(), line_)),
      problem_{.commits = line_.last(),
               .questions = launcher.questions(),
               .find_fix = line_.fix,
               .confidence = session.options.confidence,
               .symptom = symptom,
               .floor = launcher.cell().gate.min_accuracy,
               .tau = launcher.cell().gate.tau,
               .suspicion = past_.suspicion,
               .history = past_.results,
               .drift_is_failure = launcher.cell().gate.fingerprint},
      builder_(launcher, session.repo.get(), line_, tried_points()) {
  launcher.check(line_.points[line_.bad_end()]);
  reassess();
}

std::vector<size_t> Stage::tried_points() const {
  std::vector<size_t> points{0, line_.last()};
  std::ranges::transform(past_.placed, std::back_inserter(points), &PlacedRun::point);
  std::ranges::transform(own_runs(), std::back_inserter(points), &PlacedRun::point);
  return points;
}

std::vector<PlacedRun> Stage::own_runs() const {
  std::map<std::string, size_t> points;
  for (size_t point = 0; point <= line_.last(); ++point)
    points[launcher_.trial_key(line_.points[point])] = point;
  std::vector<PlacedRun> runs;
  size_t index = 0;
  for (const MarkedRun& marked : session_.ledger.runs()) {
    const bool earlier = index++ < session_.ledger.resumed_runs();
    const auto found = points.find(Ledger::trial_of(marked));
    if (found == points.end()) continue;
    // A missing compiler or registry login shows as an end that cannot be built; a new call may have it.
    const bool is_end = found->second == 0 || found->second == line_.last();
    if (earlier && is_end && marked.run.outcome == Outcome::kBuildFailed) continue;
    runs.push_back({found->second, &marked});
  }
  return runs;
}

void Stage::reassess() {
  runs_ = past_.placed;
  std::map<size_t, PlacedRun> given_up;
  size_t counted = 0;
  for (const PlacedRun& placed : own_runs()) {
    if (is_evidence(placed.marked->run)) {
      runs_.push_back(placed);
      counted += placed.marked->launched() ? 1 : 0;
    } else if (faults_[placed.point] >= kTriesPerPoint) {
      given_up[placed.point] = placed;
    }
  }
  for (const auto& [point, placed] : given_up) runs_.push_back(placed);
  const size_t budget = session_.options.max_launches;
  problem_.launch_budget = budget - std::min(budget, session_.ledger.launches() - counted);
  problem_.drift = drift_between(runs_, line_.good_end());
  search_.emplace(problem_, observe(runs_, line_.bad_end()));
}

bool Stage::must_stop() {
  if (interrupt_signal() != 0) stop_reason_ = "interrupted";
  if (stop_reason_.empty() && now() >= session_.deadline) stop_reason_ = "the time budget is spent";
  return !stop_reason_.empty();
}

void Stage::run() {
  while (!status().finished && !must_stop()) {
    start_probes();
    wait_for_probe();
  }
  wind_down();
}

void Stage::start_probes() {
  const ProbeTimes times = session_.times();
  const double launch = times.launch.value_or(1);
  const double build = times.build.value_or(launch);
  ProbeOptions choice{launcher_.builds_in_place() ? session_.options.jobs : 1, pool_.running(),
                      builder_.waits(build)};
  for (double& cost : choice.costs) cost = launch + cost * build;
  const std::vector<BisectProbe> probes = search_->next(choice);
  if (probes.empty() && choice.running.empty())
    throw std::logic_error("the search has no verdict and no probe");
  if (probes.empty()) return;
  std::ranges::transform(probes, std::back_inserter(choice.running), &BisectProbe::commit);
  builder_.make_way_for(choice.running);
  for (const BisectProbe& probe : probes) start(probe, search_->stopper(probe));
}

void Stage::start(const BisectProbe& probe, ProbeStopper stopper) {
  const SearchPoint& point = line_.points[probe.commit];
  // What broke the machine may need a while to pass.
  const double delay =
      faults_[probe.commit] * std::clamp(session_.times().launch.value_or(0) / 10, 0.25, 60.0);
  pool_.start(launcher_, probe.commit,
              {point, probe.questions, std::move(stopper), session_.ledger.tag(launcher_.trial_key(point))},
              delay);
  newest_ = probe;
}

void Stage::wait_for_probe() {
  const std::string progress = progress_line();
  while (!must_stop()) {
    // Not before the probes have their trees: a build ahead could take the one that holds their outputs.
    if (newest_ && !pool_.building() && session_.options.build_ahead && launcher_.builds_in_place()) {
      for (const size_t point : pool_.running()) builder_.note_built(point);
      builder_.build_ahead(search_->likely_after(*newest_));
      newest_.reset();
    }
    show_status(progress + "; " + pool_.activity());
    try {
      if (auto finished = pool_.take(0.02)) return record(std::move(*finished));
    } catch (const Interrupted&) {
      stop_reason_ = "interrupted";
    }
  }
}

void Stage::record(ProbePool::Finished finished) {
  const size_t point = finished.point;
  session_.ledger.add(std::move(finished.marked));
  const MarkedRun& marked = session_.ledger.runs().back();
  if (marked.launched()) builder_.note_built(point);
  faults_in_a_row_ = marked.run.outcome == Outcome::kInfrastructure ? faults_in_a_row_ + 1 : 0;
  if (faults_in_a_row_ > 0) {
    const bool is_end = point == 0 || point == line_.last();
    if ((++faults_[point] >= kTriesPerPoint && is_end) || faults_in_a_row_ >= 3 * kTriesPerPoint) {
      stop_reason_ = "the infrastructure keeps failing: " + marked.run.reason;
    }
  }
  reassess();
  if (marked.run.outcome == Outcome::kInterrupted) return;
  say(fmt::format("{}  {}{}", point_label(line_, point), trial_summary(marked.run),
                  status().finished ? "" : "  |  " + progress_line()));
}

void Stage::wind_down() {
  builder_.make_way_for({});
  // The verdict stands as it is, but these cost launches, and one may have finished just in time.
  for (ProbePool::Finished& finished : pool_.cancel()) session_.ledger.add(std::move(finished.marked));
  session_.built_ahead += builder_.built_ahead();
}

const MarkedRun* Stage::latest_at(size_t point) const {
  const auto found = std::find_if(runs_.rbegin(), runs_.rend(), [&](const PlacedRun& placed) {
    return placed.point == point && !placed.stored;
  });
  return found == runs_.rend() ? nullptr : found->marked;
}

std::optional<bool> Stage::ends_differ() {
  const auto launch_once = [&](const BisectProbe& probe, const ProbeStopper& stopper) {
    while (latest_at(probe.commit) == nullptr && !status().finished && !must_stop()) {
      start(probe, stopper);
      newest_.reset();
      wait_for_probe();
    }
    return latest_at(probe.commit);
  };
  const BisectProbe first{line_.bad_end(), problem_.questions, ProbePurpose::bad_end};
  const MarkedRun* bad = launch_once(first, search_->stopper(first));
  const MarkedRun* good = nullptr;
  if (bad != nullptr && bad->launched()) {
    const size_t questions = failure_of(bad->run) ? std::min(problem_.questions, 2 * bad->answers.size() + 32)
                                                  : bad->answers.size();
    good = launch_once({line_.good_end(), questions, ProbePurpose::good_end}, ProbeStopper(questions));
  }
  wind_down();
  if (good == nullptr) return std::nullopt;
  if (!good->launched() || failure_of(good->run)) return false;
  const auto drift =
      drift_between({{line_.good_end(), good}, {line_.bad_end(), bad}}, line_.good_end())(0, 1);
  if ((problem_.drift_is_failure || problem_.questions == 0) && drift > 1) return true;
  return failure_of(bad->run) ||
         count_flips(marks_by_question(good->answers), bad->answers).z(problem_.tau.value_or(kDefaultTau)) >=
             2.5;
}

WorkLeft Stage::work_left() const {
  const BisectStatus& now = status();
  WorkLeft left{.launches = std::ceil(now.launches_left)};
  if (now.finished) return {0, 0, 0};
  // Halving the suspects halves their builds too; the culprit's parent and the ends come on top.
  const auto missing = static_cast<double>(builder_.missing_builds(now.first - 1, now.last));
  const size_t ends = (now.first > 1 ? builder_.missing_builds(0, 0) : 0) +
                      (now.last < line_.last() ? builder_.missing_builds(line_.last(), line_.last()) : 0);
  left.builds =
      std::min(missing, std::ceil(std::log2(std::max(1.0, missing))) + 2) + static_cast<double>(ends);
  const ProbeTimes times = session_.times();
  if (!times.launch) return left;
  const double rounds = left.launches / std::log2(static_cast<double>(session_.options.jobs) + 1);
  left.seconds = rounds * *times.launch + left.builds * times.build.value_or(0);
  return left;
}

std::string Stage::progress_line() const {
  const BisectStatus& now = status();
  const std::string suspects = now.first == now.last
                                   ? "suspect " + point_label(line_, now.first)
                                   : fmt::format("{} suspects, {} to {}", now.last - now.first + 1,
                                                 point_label(line_, now.first), point_label(line_, now.last));
  const WorkLeft left = work_left();
  return fmt::format("{}, confidence {:.0f}%, about {}{} left", suspects, std::floor(100 * now.confidence),
                     count_of(static_cast<size_t>(left.launches), "launch", "launches"),
                     left.seconds ? " and " + format_duration(*left.seconds) : "");
}

}  // namespace evalbisect
