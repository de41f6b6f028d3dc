#pragma once

#include "search/state.h"

// Probability chooses the probes, and a controlled experiment names the culprit: clean builds of it and its
// parent on one machine in both orders, and the bad end with it reverted. That last launch counts as one of
// the parent's.
namespace evalbisect {

ProofProgress proof_so_far(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                           const BisectState& state);

Proof describe_proof(const ProofProgress& progress);
double proof_launches_left(const ProofProgress& progress);

// What the proof can go on with now, at most one for each of the free machines.
std::vector<BisectProbe> plan_proof(const BisectState& state, std::vector<std::size_t> machines);

// A launch that should pass if the leader is right. Of the two, the revert says more.
BisectProbe probe_without_leader(const BisectState& state, bool parent);

}  // namespace evalbisect
