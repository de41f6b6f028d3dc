#include "search/proof.h"

#include <algorithm>

namespace evalbisect {

void ProofProgress::add(std::size_t machine, bool showed) {
  Machine& earlier = machines[machine];
  passed_then_showed |= showed && earlier.passed;
  showed_then_passed |= !showed && earlier.showed;
  (showed ? earlier.showed : earlier.passed) = true;
}

ProofProgress proof_so_far(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                           const BisectState& state) {
  const SuspectGroup& leader = state.leader;
  ProofProgress progress{.brief = problem.confidence < 0.95};
  int untestable = 0;
  for (const SearchAttempt& attempt : attempts) {
    const BisectObservation& seen = *attempt.seen;
    const Reading reading = state.status.readings[attempt.index];
    const bool is_revert = seen.reverted == std::vector{leader.last};
    if (seen.stored || (problem.builds && !seen.clean)) continue;
    if (is_revert && reading == Reading::kUntestable) untestable += seen.untestable ? 2 : 1;
    progress.revert_failed |= is_revert && reading == Reading::kBad;
    if (reading == Reading::kBad && attempt.commit == leader.last) progress.add(seen.machine, true);
    if (reading == Reading::kGood && (is_revert || attempt.commit + 1 == leader.first)) {
      progress.add(seen.machine, false);
      progress.parent_passed |= !is_revert;
    }
  }
  if (!problem.can_revert || leader.first != leader.last) return progress;
  if (leader.last == state.commits) {
    progress.revert = RevertTest::kCures;  // The bad end without it is its parent.
  } else if (untestable >= 2 || !problem.can_revert(leader.last, state.commits)) {
    progress.revert = RevertTest::kDoesNotApply;
  } else if (!progress.brief) {
    const double uncured = state.posterior.fails_without(leader.last);
    progress.can_revert = true;
    progress.revert = uncured < 0.05   ? RevertTest::kCures
                      : uncured > 0.95 ? RevertTest::kDoesNotCure
                                       : RevertTest::kNotTried;
    progress.revert_owed = progress.revert == RevertTest::kNotTried;
  }
  return progress;
}

Proof describe_proof(const ProofProgress& progress) {
  return {.clean_builds = progress.parent_passed,
          .same_machine = progress.passed_then_showed || progress.showed_then_passed,
          .both_orders = progress.passed_then_showed && progress.showed_then_passed,
          .revert = progress.revert};
}

double proof_launches_left(const ProofProgress& progress) {
  const int orders = (progress.machines.empty() ? 1 : 0) + (progress.passed_then_showed ? 0 : 1) +
                     (progress.showed_then_passed ? 0 : 1);
  return progress.done() ? 0 : std::max(1, orders - (progress.brief ? 1 : 0));
}

BisectProbe probe_without_leader(const BisectState& state, bool parent) {
  BisectProbe probe{state.leader.first - 1, state.evidence.questions, ProbePurpose::confirm, true};
  if (!parent && state.proof && state.proof->can_revert &&
      (!state.proof->revert_failed || state.proof->revert_owed)) {
    probe.commit = state.commits;
    probe.reverted = {state.leader.last};
  }
  return probe;
}

std::vector<BisectProbe> plan_proof(const BisectState& state, std::vector<std::size_t> machines) {
  const ProofProgress& now = *state.proof;
  ProofProgress planned = now;  // If all goes as expected.
  std::ranges::stable_partition(machines,
                                [&](std::size_t machine) { return now.machines.contains(machine); });
  std::vector<BisectProbe> probes;
  bool begins_passing = false;
  bool begins_showing = false;
  for (const std::size_t machine : machines) {
    const ProofProgress::Machine had =
        now.machines.contains(machine) ? now.machines.at(machine) : ProofProgress::Machine();
    const bool wants_forward = !planned.orders_done() && !planned.passed_then_showed;
    const bool wants_backward = !planned.orders_done() && !planned.showed_then_passed;
    // Whether to launch the leader or the side without it; nothing if this machine is not needed.
    const auto shows = [&]() -> std::optional<bool> {
      if (wants_backward && had.showed) return false;
      if (wants_forward && had.passed) return true;
      if (wants_forward && !std::exchange(begins_passing, true)) return false;
      if (wants_backward && !std::exchange(begins_showing, true)) return true;
      if (!planned.parent_passed || planned.revert_owed) return false;
      return std::nullopt;
    }();
    if (!shows) continue;
    BisectProbe& probe = probes.emplace_back(
        *shows ? BisectProbe{state.leader.last, state.evidence.questions, ProbePurpose::confirm, true}
               : probe_without_leader(state, !planned.parent_passed));
    probe.machine = machine;
    planned.passed_then_showed |= *shows && had.passed;
    planned.showed_then_passed |= !*shows && had.showed;
    planned.parent_passed |= !*shows && probe.reverted.empty();
    planned.revert_owed &= probe.reverted.empty();
  }
  return probes;
}

}  // namespace evalbisect
