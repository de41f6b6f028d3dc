#include "search/bisect.h"

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "search/state.h"

namespace evalbisect {
namespace {

void require_argument(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

BisectState checked_state(const BisectProblem& problem, std::span<const BisectObservation> seen) {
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
  return assess_search(problem, seen);
}

}  // namespace

Bisection::Bisection(const BisectProblem& problem, std::span<const BisectObservation> seen)
    : state_(std::make_shared<const BisectState>(checked_state(problem, seen))) {}

const BisectStatus& Bisection::status() const { return state_->status; }

std::vector<BisectProbe> Bisection::next(const ProbeOptions& options) const {
  std::vector<double> costs = options.costs;
  require_argument(costs.empty() || costs.size() == state_->commits + 1,
                   "costs need an entry for each commit");
  require_argument(std::ranges::all_of(costs, [](double cost) { return cost > 0 && std::isfinite(cost); }),
                   "costs must be finite and positive");
  if (state_->find_fix) std::ranges::reverse(costs);
  std::vector<BisectProbe> probes = plan_probes(*state_, options.slots, costs);
  for (BisectProbe& probe : probes) probe.commit = state_->mirror(probe.commit);
  // Each running probe takes the place of the planned one nearest to it.
  for (const std::size_t running : options.running) {
    if (probes.empty()) break;
    probes.erase(std::ranges::min_element(probes, {}, [&](const BisectProbe& probe) {
      return std::max(probe.commit, running) - std::min(probe.commit, running);
    }));
  }
  return probes;
}

ProbeStopper Bisection::stopper(const BisectProbe& probe) const {
  const SymptomEvidence& evidence = state_->evidence;
  ProbeStopper::Rule rule;
  if (evidence.reference && probe.purpose == ProbePurpose::bad_end) {
    rule = bad_end_rule(*evidence.reference);
  } else if (evidence.reference && probe.purpose == ProbePurpose::good_end) {
    if (!evidence.good_end_seen) rule = good_end_rule(*evidence.reference);
  } else if (evidence.reference && !evidence.reference->model.prior().empty()) {
    // The last launches need only tip a balance that is nearly there.
    const double decisive = std::min(4 * std::max(state_->doubt, 1.0), 1000.0);
    rule = probe_rule(*evidence.reference, state_->posterior.effects(), decisive);
  }
  return ProbeStopper(probe.questions, rule);
}

std::vector<std::size_t> Bisection::likely_after(const BisectProbe& probe, std::size_t count) const {
  require_argument(probe.commit <= state_->commits, "the probe lies outside the range of the bisection");
  BisectProbe mirrored = probe;
  mirrored.commit = state_->mirror(probe.commit);
  std::vector<std::size_t> commits = plan_builds(*state_, mirrored, count);
  for (std::size_t& commit : commits) commit = state_->mirror(commit);
  return commits;
}

}  // namespace evalbisect
