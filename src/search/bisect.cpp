#include "search/bisect.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "search/ranges.h"

namespace evalbisect {
namespace {

void require_argument(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

void check_problem(const BisectProblem& problem, std::span<const BisectObservation> seen) {
  const auto in_range = [&](const auto& item) { return item.commit <= problem.commits; };
  require_argument(problem.commits > 0, "a bisection needs at least one candidate");
  require_argument(problem.confidence > 0.5 && problem.confidence < 1,
                   "confidence must lie between 0.5 and 1");
  require_argument(problem.symptom != Symptom::accuracy || problem.questions > 0, "accuracy needs questions");
  require_argument(problem.suspicion.empty() || problem.suspicion.size() == problem.commits + 1,
                   "suspicion needs an entry for each commit");
  require_argument(std::ranges::all_of(problem.suspicion,
                                       [](double weight) { return weight >= 0 && std::isfinite(weight); }),
                   "suspicion must be finite and not negative");
  require_argument(std::ranges::all_of(seen, in_range) && std::ranges::all_of(problem.history, in_range),
                   "a result lies outside the range of the bisection");
}

// A fix is the break of the mirror image, in which it is the good neighbour of the first bad commit.
RangeSearch search_for_fix(BisectProblem problem, std::span<const BisectObservation> seen) {
  std::vector<BisectObservation> mirrored(seen.begin(), seen.end());
  for (BisectObservation& one : mirrored) one.commit = problem.commits - one.commit;
  for (PastResult& job : problem.history) job.commit = problem.commits - job.commit;
  if (!problem.suspicion.empty()) std::reverse(problem.suspicion.begin() + 1, problem.suspicion.end());
  problem.can_revert = nullptr;
  problem.undone_at = nullptr;
  return search_ranges(problem, mirrored);
}

}  // namespace

Bisection::Bisection(const BisectProblem& problem, std::span<const BisectObservation> seen)
    : commits_(problem.commits), find_fix_(problem.find_fix) {
  check_problem(problem, seen);
  search_ = std::make_shared<const RangeSearch>(find_fix_ ? search_for_fix(problem, seen)
                                                          : search_ranges(problem, seen));
  status_ = search_->status;
  if (!find_fix_) return;
  const auto mirror_suspects = [&](auto& suspects) {
    suspects.first = mirror(std::exchange(suspects.last, mirror(suspects.first) + 1)) + 1;
  };
  mirror_suspects(status_);
  std::ranges::for_each(status_.causes, mirror_suspects);
  std::ranges::reverse(status_.causes);
  std::reverse(status_.probability.begin() + 1, status_.probability.end());
  if (status_.provisional) status_.provisional = mirror(*status_.provisional) + 1;
  if (status_.caches_misled_at) status_.caches_misled_at = mirror(*status_.caches_misled_at);
  for (const auto& [commit, accuracy] : std::exchange(status_.curve, {}))
    status_.curve[mirror(commit)] = accuracy;
}

std::size_t Bisection::inward(std::size_t commit) const {
  return std::clamp(mirror(commit), search_->range.good, search_->range.bad) - search_->range.good;
}

BisectProbe Bisection::outward(const BisectProbe& probe) const {
  BisectProbe outer = search_->range.outward(probe);
  outer.commit = mirror(outer.commit);
  return outer;
}

std::vector<BisectProbe> Bisection::next(const ProbeOptions& options) const {
  require_argument(options.costs.empty() || options.costs.size() == commits_ + 1,
                   "costs need an entry for each commit");
  require_argument(
      std::ranges::all_of(options.costs, [](double cost) { return cost > 0 && std::isfinite(cost); }),
      "costs must be finite and positive");
  // The proof's launches depend on which came before them, and where.
  if (search_->state.proof && !options.running.empty()) return {};
  std::vector<double> costs;
  for (std::size_t commit = search_->range.good; commit <= search_->range.bad && !options.costs.empty();
       ++commit)
    costs.push_back(options.costs[mirror(commit)]);
  const std::vector<std::size_t> machines =
      options.machines.empty() ? std::vector<std::size_t>(options.slots) : options.machines;

  std::vector<std::size_t> under_way = options.running;
  for (std::size_t& commit : under_way) commit = inward(commit);
  std::vector<BisectProbe> probes = plan_probes(search_->state, options.slots, under_way, machines, costs);
  for (BisectProbe& probe : probes) probe = outward(probe);
  // Each running probe takes the place of the planned one nearest to it.
  for (const std::size_t running : options.running) {
    if (probes.empty()) break;
    probes.erase(std::ranges::min_element(probes, {}, [&](const BisectProbe& probe) {
      return std::max(probe.commit, running) - std::min(probe.commit, running);
    }));
  }
  for (std::size_t index = 0; !options.running.empty() && index < std::min(probes.size(), machines.size());
       ++index)
    probes[index].machine = machines[index];
  return probes;
}

ProbeStopper Bisection::stopper(const BisectProbe& probe) const {
  const BisectState& state = search_->state;
  const SymptomEvidence& evidence = state.evidence;
  const bool has_own_length = probe.purpose == ProbePurpose::measure ||
                              (probe.purpose == ProbePurpose::good_end && evidence.good_end_seen);
  if (has_own_length) return ProbeStopper(probe.questions);
  ProbeStopper::Rule rule;
  if (evidence.reference && probe.purpose == ProbePurpose::bad_end) {
    rule = bad_end_rule(*evidence.reference);
  } else if (evidence.reference && probe.purpose == ProbePurpose::good_end) {
    rule = good_end_rule(*evidence.reference);
  } else if (evidence.reference && !evidence.reference->model.prior().empty()) {
    // The last launches need only tip a balance that is nearly there.
    rule =
        probe_rule(*evidence.reference, state.posterior.effects(), std::clamp(4 * state.doubt, 20.0, 300.0));
  }
  return ProbeStopper(std::min(probe.questions, evidence.questions), rule);
}

std::vector<BisectProbe> Bisection::likely_after(const BisectProbe& probe, std::size_t count) const {
  require_argument(probe.commit <= commits_, "the probe lies outside the range of the bisection");
  BisectProbe inner = probe;
  inner.commit = inward(probe.commit);
  std::vector<BisectProbe> probes = plan_builds(search_->state, inner, count);
  for (BisectProbe& later : probes) later = outward(later);
  return probes;
}

}  // namespace evalbisect
