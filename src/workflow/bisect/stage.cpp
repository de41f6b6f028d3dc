#include "workflow/bisect/stage.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/chance.h"
#include "base/clock.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

std::string point_label(const SearchLine& line, size_t point) {
  return line.points[point].name.substr(0,
                                        line.over_commits() || line.over == "pairs" ? 10 : std::string::npos);
}

std::string trial_summary(const Run& run) {
  if (failure_of(run) || !run.is_evidence() || run.outcome == Outcome::kBuildFailed || run.untested) {
    return name_of(run.outcome) + ": " + one_line(run.reason);
  }
  if (run.command && run.tally.answered == 0) return "the test command passed";
  return run.tally.answered == 0 ? (run.fingerprinted ? "fingerprinted" : "started")
                                 : fmt::format("{} of {} right", run.tally.correct, run.tally.answered);
}

}  // namespace

Stage::Stage(Search& search, const Experiment& cell, SearchLine line, std::optional<Symptom> symptom)
    : search_(search),
      session_(search.session),
      probe_(search.probe_of(cell, line)),
      line_(std::move(line)),
      given_symptom_(symptom),
      reverts_(session_.launcher, search.repo_of(line_), line_),
      past_(past_of_line(search, probe_, line_)),
      problem_{.commits = line_.last(),
               .questions = probe_.questions.command ? 1 : probe_.rows.size(),
               .find_fix = line_.fix,
               .confidence = search.options.confidence,
               .symptom = symptom,
               .floor = probe_.gate.min_accuracy,
               .tau = probe_.gate.tau,
               .suspicion = past_.suspicion,
               .history = past_.results,
               .drift_is_failure = probe_.gate.fingerprint},
      builder_(session_.launcher, probe_, search.repo.get(), line_, tried_points()) {
  constexpr size_t kMostJobsUnasked = 8;
  Strings room = session_.launcher.machines(probe_);
  if (room.empty()) room = {probe_.pins.machine};
  for (const std::string& hosts : room) number_machine(hosts);
  problem_.machines = machines_.size();
  const size_t jobs = search.options.jobs > 0 ? search.options.jobs : std::min(room.size(), kMostJobsUnasked);
  for (size_t slot = 0; slot < std::max(jobs, room.size()); ++slot)
    slots_.push_back(number_machine(room[slot % room.size()]));
  jobs_ = jobs;
  problem_.builds = probe_.builds();
  problem_.undone_at = [this](size_t commit) { return reverts_.undone_at(commit); };
  if (line_.over_commits() && (probe_.needs_checkout() || !line_.source.empty()))
    problem_.can_revert = [this](size_t commit, size_t at) { return reverts_.patch(commit, at).has_value(); };
  reassess();
}

size_t Stage::number_machine(const std::string& hosts) {
  if (machines_.size() == 1 && machines_[0].empty()) return 0;  // The runner could not say.
  if (std::ranges::count(machines_, hosts) == 0) machines_.push_back(hosts);
  return std::ranges::find(machines_, hosts) - machines_.begin();
}

LineBuilder::Order Stage::order_of(const BisectProbe& probe) {
  Experiment experiment = experiment_at(probe_, line_.points[probe.commit]);
  experiment.build.fresh = probe.clean;
  experiment.build.exclusive = bisection_ && status().caches_misled_at;
  if (probe.machine) experiment.pins.machine = machines_[*probe.machine];
  for (const size_t commit : probe.reverted) {
    experiment.pins.reverted.push_back(line_.points[commit].name);
    SourcePin at = line_.pin;
    at.revision = line_.points[probe.commit].name;
    std::string& patch = line_.source.empty()
                             ? experiment.pins.patch
                             : experiment.pins.sources.try_emplace(line_.source, at).first->second.patch;
    // Where it no longer applies, something else has taken the commit out.
    patch.insert(0, reverts_.patch(commit, probe.commit).value_or(""));
  }
  return {probe.commit, std::move(experiment)};
}

std::vector<size_t> Stage::tried_points() {
  std::vector<size_t> points{0, line_.last()};
  std::ranges::transform(past_.placed, std::back_inserter(points), &PlacedRun::point);
  std::ranges::transform(own_runs(), std::back_inserter(points), &PlacedRun::point);
  return points;
}

const std::vector<PlacedRun>& Stage::own_runs() {
  for (const std::deque<ProbeRun>& runs = search_.runs(); runs_seen_ < runs.size(); ++runs_seen_) {
    const Run& run = runs[runs_seen_].run;
    const auto number_of = [&](const std::string& commit) -> size_t {
      return std::ranges::find(line_.points, commit, &SearchPoint::name) - line_.points.begin();
    };
    PlacedRun placed{number_of(line_.source.empty() ? run.base.value_or("") : run.revision_of(line_.source)),
                     &runs[runs_seen_]};
    std::ranges::transform(run.reverted, std::back_inserter(placed.reverted), number_of);
    if (run.reverted.empty()) {
      placed.point = std::ranges::find_if(
                         line_.points, [&](const SearchPoint& point) { return ran_at(run, probe_, point); }) -
                     line_.points.begin();
    } else if (placed.point > line_.last() || std::ranges::max(placed.reverted) > placed.point ||
               std::ranges::min(placed.reverted) == 0 ||
               order_of({.commit = placed.point, .reverted = placed.reverted}).experiment.trial_key() !=
                   run.trial_key) {
      continue;
    }
    const size_t point = placed.point;
    // A missing compiler or registry login shows as an end that cannot be built; a new call may have it.
    const bool retry = runs_seen_ < search_.resumed_runs && (point == 0 || point == line_.last()) &&
                       run.outcome == Outcome::kBuildFailed;
    if (point <= line_.last() && !retry) own_runs_.push_back(std::move(placed));
  }
  return own_runs_;
}

void Stage::reassess() {
  runs_ = past_.placed;
  size_t counted = 0;
  for (const PlacedRun& placed : own_runs()) {
    const Run& run = placed.probe->run;
    if (run.is_evidence() || given_up_.contains(run.id)) runs_.push_back(placed);
    counted += run.is_evidence() && run.launched() ? 1 : 0;
  }
  for (PlacedRun& placed : runs_) placed.machine = number_machine(placed.probe->run.surroundings.host);
  if (probe_.questions.command) learn_of_test_command();
  const size_t budget = search_.options.max_launches;
  problem_.launch_budget = budget - std::min(budget, session_.costs().launches - counted);
  problem_.drift = drift_between(runs_, line_.good_end());
  bisection_.emplace(problem_, observe(runs_, line_.good_end(), line_.bad_end()));
  for (const auto& [label, running] : running_) {
    if (!running->before_ends) continue;
    const std::scoped_lock lock(running->mutex);
    const ProbeStopper earlier = std::exchange(running->stopper, bisection_->stopper(running->probe));
    for (const SentAnswer& answer : earlier.answers()) running->stopper.add(answer.question, answer.correct);
  }
}

// Only its runs show how many items it has, and whether it can do anything but pass or fail.
void Stage::learn_of_test_command() {
  size_t most = 1;
  std::optional<size_t> at_good_end;
  bool only_passed = !runs_.empty() && !problem_.drift_is_failure;
  for (const PlacedRun& placed : runs_) {
    const Run& run = placed.probe->run;
    const size_t items = placed.probe->answers.size();
    most = std::max(most, items);
    if (placed.point == line_.good_end() && items > 0 && !placed.stored) at_good_end = items;
    only_passed &= !failure_of(run) && !(run.command && run.command->scored);
  }
  problem_.questions = at_good_end.value_or(most);
  problem_.symptom = only_passed && !given_symptom_ ? Symptom::request_errors : given_symptom_;
}

// A spent launch budget lets the probes under way finish.
bool Stage::must_stop() {
  if (stop_reason_.empty() && (session_.out_of_time() || session_.running().empty()))
    stop_reason_ = session_.stop_reason();
  return !stop_reason_.empty();
}

void Stage::run() {
  while (!status().finished && !must_stop()) {
    start_probes();
    wait_for_probe();
  }
  wind_down();
  if (status().verdict != SearchVerdict::kNotReproduced || past_.other_passes.empty()) return;
  // The two ends are alike, but both may be broken by whatever has changed since the good one last passed.
  std::ranges::move(std::exchange(past_.other_passes, {}), std::back_inserter(past_.placed));
  reassess();
  run();
}

void Stage::start_probes() {
  const Session::Costs times = search_.times();
  const double launch = times.launch_seconds.value_or(1);
  const double build = times.build_seconds.value_or(launch);
  const bool alone = !session_.launcher.builds_in_place() || status().caches_misled_at;
  ProbeOptions choice{.slots = alone ? 1 : jobs_, .machines = slots_, .costs = builder_.waits(build)};
  std::vector<LineBuilder::Order> orders;
  for (const auto& [label, running] : running_) {
    choice.running.push_back(running->probe.commit);
    orders.push_back(order_of(running->probe));
    if (const auto taken = std::ranges::find(choice.machines, running->probe.machine);
        taken != choice.machines.end())
      choice.machines.erase(taken);
  }
  for (double& cost : choice.costs) cost = launch + cost * build;
  const std::vector<BisectProbe> probes = bisection_->next(choice);
  if (probes.empty() && choice.running.empty())
    throw std::logic_error("the search has no verdict and no probe");
  if (probes.empty()) return;

  for (const BisectProbe& probe : probes) orders.push_back(order_of(probe));
  builder_.make_way_for(orders);
  const bool before_ends = probes.size() > 1 && probes[0].purpose == ProbePurpose::bad_end;
  for (const BisectProbe& probe : probes) start(probe, bisection_->stopper(probe), before_ends);
}

void Stage::start(const BisectProbe& probe, ProbeStopper stopper, bool before_ends) {
  const auto running = running_[next_label_] = std::make_shared<RunningProbe>();
  std::tie(running->probe, running->before_ends, running->stopper) = std::tie(probe, before_ends, stopper);
  // The load stays the recipe's to the last answer, however few are needed: a fault may depend on it.
  Evaluation evaluation{.experiment = order_of(probe).experiment,
                        .stop_when = [running](std::span<const SentAnswer> next, bool certain) {
                          const std::scoped_lock lock(running->mutex);
                          std::optional<ProbeStopper> copy;
                          ProbeStopper& told = certain ? running->stopper : copy.emplace(running->stopper);
                          for (const SentAnswer& answer : next) told.add(answer.question, answer.correct);
                          return told.done();
                        }};
  if (probe.questions == 0) {
    evaluation.experiment.questions.limit = 0;
    evaluation.experiment.questions.rows.clear();
  }
  session_.start(next_label_++, std::move(evaluation));
  newest_ = probe;
}

void Stage::build_ahead() {
  // Not before the probes have their trees: a build ahead could take the one that holds their outputs.
  // Those of the proof owe nothing to any tree, and will be needed.
  if (!newest_ || (session_.building() && (!newest_->clean || jobs_ == 1)) || !search_.options.build_ahead ||
      !session_.launcher.builds_in_place() || status().caches_misled_at)
    return;
  std::vector<LineBuilder::Order> orders;
  for (const auto& [label, running] : running_) {
    if (running->probe.reverted.empty()) builder_.note_built(running->probe.commit);
    for (const BisectProbe& later : bisection_->likely_after(running->probe))
      orders.push_back(order_of(later));
  }
  builder_.build_ahead(std::move(orders), jobs_);
  newest_.reset();
}

// Probes that started together end at about the same time, and the next are better chosen from all of them.
void Stage::wait_for_probe() {
  const std::string progress = progress_line();
  for (double until = HUGE_VAL; !running_.empty() && now() < until && !status().finished && !must_stop();) {
    build_ahead();
    session_.launcher.show_status(progress + "; " + session_.activity());
    const auto finished = session_.wait(0.02);
    if (finished) record(*finished);
    if (finished) until = std::min(until, now() + search_.times().launch_seconds.value_or(0) / 4);
  }
}

void Stage::record(const Session::Finished& finished) {
  constexpr int kMostGivenUpInARow = 3;
  const BisectProbe probe = running_.extract(finished.label).mapped()->probe;
  if (!finished.run) return;
  const size_t point = probe.commit;
  const Run& run = *finished.run;
  if (run.launched() && probe.reverted.empty()) builder_.note_built(point);
  given_up_in_a_row_ = run.outcome == Outcome::kInfrastructure ? given_up_in_a_row_ + 1 : 0;
  if (given_up_in_a_row_ > 0 && session_.stop_reason().empty()) {
    given_up_.insert(run.id);
    if (point == 0 || point == line_.last() || given_up_in_a_row_ >= kMostGivenUpInARow)
      stop_reason_ = "the infrastructure keeps failing: " + run.reason;
  }
  reassess();
  if (run.outcome == Outcome::kInterrupted) return;
  std::string label = point_label(line_, point);
  for (const size_t commit : probe.reverted) label += " without " + point_label(line_, commit);
  session_.launcher.say(
      fmt::format("{}  {}{}", label, trial_summary(run), status().finished ? "" : "  |  " + progress_line()));
  if (const auto suspect = status().provisional;
      suspect && !status().finished && std::exchange(provisional_, suspect) != suspect)
    session_.launcher.say(fmt::format("Provisional suspect, not yet proved: {} {}",
                                      point_label(line_, *suspect),
                                      one_line(line_.points[*suspect].subject)));
}

void Stage::wind_down() {
  builder_.make_way_for({});
  session_.cancel();
  running_.clear();
  search_.built_ahead += builder_.built_ahead();
}

const ProbeRun* Stage::latest_at(size_t point) const {
  const auto found = std::find_if(runs_.rbegin(), runs_.rend(), [&](const PlacedRun& placed) {
    return placed.point == point && !placed.stored && placed.reverted.empty();
  });
  return found == runs_.rend() ? nullptr : found->probe;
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
  const ProbeRun* bad = launch_once(first, bisection_->stopper(first));
  const ProbeRun* good = nullptr;
  if (bad != nullptr && bad->run.launched()) {
    const size_t questions = failure_of(bad->run) ? std::min(problem_.questions, 2 * bad->answers.size() + 32)
                                                  : bad->answers.size();
    good = launch_once({line_.good_end(), questions, ProbePurpose::good_end}, ProbeStopper(questions));
  }
  wind_down();
  if (good == nullptr) return std::nullopt;
  if (bad->run.untested || good->run.untested) return std::nullopt;
  if (!good->run.launched() || failure_of(good->run)) return false;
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
  const Session::Costs times = search_.times();
  if (!times.launch_seconds) return left;
  const double rounds = left.launches / std::log2(static_cast<double>(jobs_) + 1);
  left.seconds = rounds * *times.launch_seconds + left.builds * times.build_seconds.value_or(0);
  return left;
}

std::string Stage::progress_line() const {
  const BisectStatus& now = status();
  const std::string suspects =
      now.first == now.last ? fmt::format("suspect {}, confidence {}", point_label(line_, now.first),
                                          format_chance(now.confidence))
                            : fmt::format("likely one of the {} from {} to {}", now.last - now.first + 1,
                                          point_label(line_, now.first), point_label(line_, now.last));
  const WorkLeft left = work_left();
  return fmt::format("{}, about {}{} left", suspects,
                     count_of(static_cast<size_t>(left.launches), "launch", "launches"),
                     left.seconds ? " and " + format_duration(*left.seconds) : "");
}

}  // namespace evalbisect
