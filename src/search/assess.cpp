#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/state.h"

namespace evalbisect {
namespace {

constexpr double kPriorNoFault = 0.1;
constexpr double kPriorGoodEndFails = 0.08;

// The prior on a steady fault sets the trade between launches spent on every search and intermittent faults
// blamed on a later commit; docs/benchmarks.md has both.
std::vector<TriggerRate> trigger_rates() { return {{1, 0.765}, {0.5, 0.19}, {0.2, 0.045}}; }

std::vector<double> commit_prior(const BisectProblem& problem, const BisectState& state) {
  const double suspicion = problem.suspicion.empty()
                               ? 0
                               : std::accumulate(problem.suspicion.begin() + 1, problem.suspicion.end(), 0.0);
  const double even = 1 / static_cast<double>(problem.commits);
  std::vector<double> prior{kPriorGoodEndFails};
  for (std::size_t commit = 1; commit <= problem.commits; ++commit) {
    const double ranked = suspicion > 0 ? problem.suspicion[state.answer(commit)] / suspicion : even;
    prior.push_back((1 - kPriorNoFault - kPriorGoodEndFails) * (0.25 * even + 0.75 * ranked));
  }
  prior.push_back(kPriorNoFault);
  favour_stretches(prior, state.moved);
  return prior;
}

std::vector<Reading> read_attempts(const BisectState& state, std::span<const SearchAttempt> attempts) {
  std::vector<Reading> readings;
  for (const SearchAttempt& attempt : attempts) {
    const bool other_failure = attempt.seen->failure && attempt.seen->failure != state.evidence.symptom;
    readings.push_back(attempt.seen->untestable || other_failure ? Reading::kUntestable
                                                                 : Reading::kNoEvidence);
  }
  const std::vector<double>& effects = state.posterior.effects();
  for (std::size_t index = 0; index < state.evidence.sources.size(); ++index) {
    const LaunchLikelihood& launch = state.evidence.likelihoods[index];
    const bool showed = std::inner_product(effects.begin(), effects.end(), launch.faulty.begin(), 0.0) >
                        std::inner_product(effects.begin(), effects.end(), launch.clean.begin(), 0.0);
    readings[state.evidence.sources[index]] = showed ? Reading::kBad : Reading::kGood;
  }
  return readings;
}

void record_attempts(BisectState& state, std::span<const SearchAttempt> attempts) {
  for (const SearchAttempt& attempt : attempts) {
    CommitRecord& record = state.records[attempt.commit];
    const Reading reading = state.status.readings[attempt.index];
    if (attempt.seen->stored) {
      record.past_clean |= reading == Reading::kGood;
      record.past_showed |= reading == Reading::kBad;
    } else if (attempt.seen->untestable) {
      record.unbuildable = true;
    } else {
      ++(reading == Reading::kUntestable ? record.failed_otherwise : record.ran);
      record.clean += reading == Reading::kGood ? 1 : 0;
      record.showed += reading == Reading::kBad ? 1 : 0;
      ++state.status.launches;
      state.status.questions += attempt.seen->answers.size();
    }
  }
}

void describe_fault(BisectState& state) {
  BisectStatus& status = state.status;
  status.symptom = state.evidence.symptom;
  status.onset = state.evidence.onset;
  status.steered = !state.moved.empty();
  status.probability.resize(state.commits + 1);
  for (std::size_t commit = 1; commit <= state.commits; ++commit) {
    status.probability[state.answer(commit)] = state.posterior.commits()[commit];
  }
  const auto& reference = state.evidence.reference;
  if (reference && !reference->model.prior().empty()) {
    status.smallest_drop = reference->model.smallest_drop();
    if (state.leader.first <= state.commits)
      status.drop = reference->model.mean_drop(state.posterior.effects());
  }
  for (std::size_t commit = state.leader.last; commit <= state.commits; ++commit) {
    status.showed += state.records[commit].showed;
    status.exposed += state.records[commit].showed + state.records[commit].clean;
  }
  status.intermittent =
      status.showed > 0 && status.showed < status.exposed && state.posterior.rates()[0] < 0.5;
}

// The bits that are missing over the bits that a launch yields, and then a few launches to be sure.
double estimate_launches_left(const BisectState& state) {
  if (state.status.finished) return 0;
  const double bits = entropy(state.posterior.commits()) / std::log(2);
  const double to_be_sure = std::log2(std::max(1.0, state.doubt));
  double left = (state.evidence.bad_end_seen ? 1 : 2) + bits + to_be_sure / 2;
  if (!state.required) {
    const double yield = state.posterior.capacity(state.evidence.forecast) / std::log(2);
    left = std::max(bits / std::max(yield, 0.05) + std::min(to_be_sure, 1.5),
                    static_cast<double>(state.unconfirmed.size()));
  }
  return std::clamp(left, 1.0, static_cast<double>(state.launches_allowed));
}

}  // namespace

BisectState assess_search(const BisectProblem& problem, std::span<const BisectObservation> seen) {
  BisectState state{.commits = problem.commits, .find_fix = problem.find_fix};
  std::vector<SearchAttempt> attempts;
  for (const BisectObservation& observation : seen) {
    attempts.push_back(
        {.index = attempts.size(), .commit = state.mirror(observation.commit), .seen = &observation});
  }
  state.records.resize(problem.commits + 1);
  std::vector<PastResult> history = problem.history;
  for (PastResult& job : history) {
    job.commit = state.mirror(job.commit);
    (job.failed ? state.records[job.commit].past_showed : state.records[job.commit].past_clean) = true;
  }

  state.evidence = weigh_evidence(problem, attempts);
  if (state.evidence.symptom == Symptom::accuracy) state.moved = moved_stretches(problem, attempts);
  const CulpritPrior prior{commit_prior(problem, state), state.evidence.effects, trigger_rates(),
                           state.evidence.flakiness};
  state.posterior = CulpritPosterior(prior, state.evidence.likelihoods, history);
  state.status.readings = read_attempts(state, attempts);
  record_attempts(state, attempts);
  state.launches_allowed = problem.launch_budget - std::min(problem.launch_budget, state.status.launches);

  conclude_search(problem, state);
  describe_fault(state);
  state.status.launches_left = estimate_launches_left(state);
  return state;
}

}  // namespace evalbisect
