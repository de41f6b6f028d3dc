#include <algorithm>
#include <cmath>
#include <numeric>

#include "search/caches.h"
#include "search/proof.h"
#include "search/state.h"

namespace evalbisect {
namespace {

constexpr double kPriorNoFault = 0.1;
constexpr double kPriorGoodEndFails = 0.08;

// These weights are not how common each regime is. They are set, with caution(), so that the stated
// confidence holds in each one taken alone; docs/benchmarks.md has the rates.
std::vector<Regime> regimes_of(const BisectProblem& problem) {
  std::vector<Regime> regimes{{1}, {0.55, 0.5}, {0.3, 0.2}, {0.1, 0.8}, {0.1, 1, 0.05}, {0.1, 1, 0.25}};
  for (std::size_t machine = 0; problem.machines > 1 && machine < problem.machines; ++machine)
    regimes.push_back({.prior = 0.1 / static_cast<double>(problem.machines), .sick_machine = machine});
  return regimes;
}

std::vector<double> commit_prior(const BisectProblem& problem, const BisectState& state) {
  const double suspicion = problem.suspicion.empty()
                               ? 0
                               : std::accumulate(problem.suspicion.begin() + 1, problem.suspicion.end(), 0.0);
  const double even = 1 / static_cast<double>(problem.commits);
  std::vector<double> prior{kPriorGoodEndFails};
  for (std::size_t commit = 1; commit <= problem.commits; ++commit) {
    const double ranked = suspicion > 0 ? problem.suspicion[commit] / suspicion : even;
    prior.push_back((1 - kPriorNoFault - kPriorGoodEndFails) * (0.25 * even + 0.75 * ranked));
  }
  prior.push_back(kPriorNoFault);
  favour_stretches(prior, state.moved);
  return prior;
}

std::vector<Reading> read_attempts(const BisectState& state, std::span<const SearchAttempt> attempts) {
  std::vector<Reading> readings;
  for (const SearchAttempt& attempt : attempts) {
    if (attempt.seen->stored && attempt.seen->untestable) {
      readings.push_back(Reading::kNoEvidence);
      continue;
    }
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
    if (attempt.commit > state.commits) continue;
    CommitRecord& record = state.records[attempt.commit];
    const Reading reading = state.status.readings[attempt.index];
    if (attempt.seen->stored) {
      record.past_passed |= reading == Reading::kGood;
      record.past_showed |= reading == Reading::kBad;
      if (reading == Reading::kBad) state.last_machine = attempt.seen->machine;
    } else if (attempt.seen->untestable) {
      record.unbuildable = true;
    } else {
      ++(reading == Reading::kUntestable ? record.failed_otherwise : record.ran);
      record.passed += reading == Reading::kGood ? 1 : 0;
      record.showed += reading == Reading::kBad ? 1 : 0;
      state.last_machine = attempt.seen->machine;
    }
  }
  // Where launches fail at random, a few failures say little of a commit.
  if (std::ranges::any_of(state.records, [](const CommitRecord& record) {
        return record.ran > 0 && record.failed_otherwise > 0;
      })) {
    for (CommitRecord& record : state.records) record.patience = 4;
  }
}

void describe_fault(BisectState& state) {
  BisectStatus& status = state.status;
  status.symptom = state.evidence.symptom;
  status.onset = state.evidence.onset;
  status.steered = !state.moved.empty();
  status.probability.resize(state.commits + 1);
  for (std::size_t commit = 1; commit <= state.commits; ++commit) {
    status.probability[commit] = state.posterior.commits()[commit];
  }
  const auto& reference = state.evidence.reference;
  if (reference && !reference->model.prior().empty()) {
    status.smallest_drop = reference->model.smallest_drop();
    if (state.leader.first <= state.commits)
      status.drop = reference->model.mean_drop(state.posterior.effects());
  }
  for (std::size_t commit = state.leader.last; commit <= state.commits; ++commit) {
    status.showed += state.records[commit].showed;
    status.exposed += state.records[commit].showed + state.records[commit].passed;
  }
  if (const auto [good, bad] = state.plain_range();
      bad == good + 1 && state.required.empty() && status.showed > 0)
    status.provisional = bad;
  if (const auto sickest = std::ranges::max_element(state.sickness); *sickest >= 0.95)
    status.sick_machine = sickest - state.sickness.begin();
  status.intermittent = status.showed > 0 && status.showed < status.exposed && state.intermittent > 0.5;
}

// The bits that are missing over the bits that a launch yields, and then a few launches to be sure.
double estimate_launches_left(const BisectState& state) {
  if (state.status.finished) return 0;
  const double bits = entropy(state.posterior.commits()) / std::log(2);
  const double to_be_sure = std::log2(std::max(1.0, state.doubt));
  double left = (state.evidence.bad_end_seen ? 1.5 : 2.5) + bits + to_be_sure / 2;
  if (state.required.empty()) {
    const double yield = state.posterior.capacity(state.evidence.forecast) / std::log(2);
    left = std::max(bits / std::max(yield, 0.05) + std::min(to_be_sure, 1.5) + (state.proof ? 0 : 1),
                    state.proof ? proof_launches_left(*state.proof) : 0.0);
  }
  return std::clamp(left, 1.0, static_cast<double>(state.launches_allowed));
}

// The first failure of the bad end is why there is a search.
void complete_likelihoods(SymptomEvidence& evidence, std::span<const SearchAttempt> attempts,
                          std::size_t bad_end) {
  bool has_selected = false;
  for (std::size_t index = 0; index < evidence.sources.size(); ++index) {
    LaunchLikelihood& launch = evidence.likelihoods[index];
    const BisectObservation& seen = *attempts[evidence.sources[index]].seen;
    launch.machine = seen.machine;
    if (!seen.reverted.empty()) launch.reverted = seen.reverted[0];
    launch.selected = !has_selected && launch.commit == bad_end &&
                      std::ranges::max(launch.faulty) > 3 * std::ranges::max(launch.clean);
    has_selected |= launch.selected;
  }
}

std::vector<SearchAttempt> attempts_of(std::span<const BisectObservation> seen, std::size_t bad_end) {
  std::vector<SearchAttempt> attempts;
  for (const BisectObservation& observation : seen)
    attempts.push_back({attempts.size(), observation.commit + (observation.reverted.empty() ? 0 : 1),
                        &observation, observation.commit == bad_end});
  return attempts;
}

BisectState weigh_attempts(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  BisectState state{.commits = problem.commits, .launches_allowed = problem.launch_budget};
  state.records.resize(problem.commits + 1);
  for (const PastResult& job : problem.history)
    (job.failed ? state.records[job.commit].past_showed : state.records[job.commit].past_passed) = true;
  state.evidence = weigh_evidence(problem, attempts);
  complete_likelihoods(state.evidence, attempts, problem.commits);
  if (state.evidence.symptom == Symptom::accuracy) state.moved = moved_stretches(problem, attempts);
  const CulpritPrior prior{commit_prior(problem, state), state.evidence.effects, regimes_of(problem),
                           state.evidence.flakiness};
  state.posterior = CulpritPosterior(prior, state.evidence.likelihoods, problem.history);
  state.steady = 0;
  state.sickness.resize(problem.machines);
  for (auto chance = state.posterior.regimes().begin(); const Regime& regime : prior.regimes) {
    if (regime.sick_machine) state.sickness[*regime.sick_machine] = *chance;
    state.intermittent += regime.rate < 1 ? *chance : 0;
    state.steady += regime.steady() ? *chance : 0;
    ++chance;
  }
  state.status.readings = read_attempts(state, attempts);
  record_attempts(state, attempts);
  return state;
}

}  // namespace

std::pair<std::size_t, std::size_t> BisectState::plain_range() const {
  std::size_t bad = 1;
  while (bad < commits && records[bad].showed == 0 && (!records[bad].past_showed || records[bad].passed > 0))
    ++bad;
  std::size_t good = bad - 1;
  while (good > 0 && records[good].passed == 0 && !records[good].past_passed) --good;
  return {good, bad};
}

BisectState assess_search(const BisectProblem& problem, std::span<const BisectObservation> seen) {
  std::vector<SearchAttempt> attempts = attempts_of(seen, problem.commits);
  BisectState state = weigh_attempts(problem, attempts);
  const std::optional<CacheDoubt> doubt = problem.builds ? doubt_about_caches(attempts, state) : std::nullopt;
  std::vector<BisectObservation> trusted;
  if (doubt && doubt->settled) {
    trusted = without_cached_results(seen, state, *doubt);
    attempts = attempts_of(trusted, problem.commits);
    BisectProblem afresh = problem;
    afresh.history.clear();
    state = weigh_attempts(afresh, attempts);
    state.only_clean = true;
    state.status.caches_misled_at = doubt->commit;
  } else if (doubt) {
    state.required = {{doubt->commit, state.evidence.questions, ProbePurpose::confirm, true}};
  }
  conclude_search(problem, attempts, state);
  describe_fault(state);
  state.status.launches_left = estimate_launches_left(state);
  return state;
}

}  // namespace evalbisect
