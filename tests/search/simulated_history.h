#pragma once

// A range of commits with a known fault, and the loop that bisects it. Shared with the simulation in bench/.

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "search/bisect.h"
#include "support/simulated_engine.h"

namespace evalbisect::simulated {

struct History {
  Questions questions = usual_questions();
  double tau = 0.006;
  std::size_t culprit = 1;  // Beyond the range: no fault.
  bool fixes = false;       // The culprit ends the fault instead of starting it.
  double drop = 0.9;
  std::optional<Symptom> failure;  // In place of a drop.
  double rate = 1;                 // Of launches that show the fault.
  std::size_t onset = 0;           // Answers before it does.
  double flukes = 0;               // Of launches that collapse whatever their commit.
  std::set<std::size_t> unbuildable;
  std::map<std::size_t, double> moves;  // Commits that move the fingerprint, and how far, in noise limits.

  // Other faults in the range.
  struct Break {
    std::size_t commit = 0;
    double drop = 0.9;
    std::size_t mended = SIZE_MAX;
    bool by_revert = true;  // Else it was mended elsewhere in the code, which git cannot see.
  };
  std::vector<Break> others;
  double slide = 0;  // The drop that each commit adds.
  std::optional<std::size_t> sick_machine;
  bool reverts_apply = true;
  std::size_t stale_until = 0;  // Before this commit, a reused build lacks the fault.

  bool faulty(std::size_t commit) const { return (commit >= culprit) != fixes; }

  double drop_of_others(const BisectProbe& probe) const {
    double sum = slide * static_cast<double>(probe.commit);
    for (const Break& other : others) {
      if (probe.commit >= other.commit && probe.commit < other.mended &&
          std::ranges::count(probe.reverted, other.commit) == 0)
        sum += other.drop;
    }
    return sum;
  }

  std::optional<std::size_t> undone_at(std::size_t commit) const {
    const auto other = std::ranges::find(others, commit, &Break::commit);
    return other != others.end() && other->by_revert && other->mended != SIZE_MAX
               ? std::optional(other->mended)
               : std::nullopt;
  }

  // Changes lie at right angles to one another and to the noise, which is about half the limit.
  double distance(std::size_t one, std::size_t other, double noise) const {
    double squares = noise * noise;
    for (const auto& [commit, size] : moves)
      squares += (one >= commit) != (other >= commit) ? size * size : 0;
    return std::sqrt(squares);
  }

  BisectObservation launch(const BisectProbe& probe, ProbeStopper stopper,
                           const std::vector<std::size_t>& order, Random& random) const {
    BisectObservation seen{.commit = probe.commit,
                           .untestable = unbuildable.contains(probe.commit),
                           .clean = probe.clean,
                           .reverted = probe.reverted,
                           .machine = probe.machine.value_or(0)};
    if (seen.untestable) return seen;
    const bool hidden =
        std::ranges::count(probe.reverted, culprit) > 0 || (!probe.clean && probe.commit < stale_until);
    const bool strikes = faulty(probe.commit) && random.chance(rate) && !hidden;
    const bool fluke = random.chance(flukes) || seen.machine == sick_machine;
    const double shift = tau * random.normal();
    const double besides = drop_of_others(probe);
    if ((strikes || fluke) && failure == Symptom::startup_failure) seen.failure = failure;
    for (std::size_t sent = 0; !stopper.done() && !seen.failure; ++sent) {
      const bool hit = strikes && sent >= onset;
      const double lost =
          fluke ? questions.accuracy : std::min(questions.accuracy, besides + (hit ? drop : 0));
      if (hit && failure) {
        seen.failure = failure;
      } else {
        stopper.add(order[sent], random.chance(questions.chance(order[sent], shift, lost)));
      }
    }
    seen.answers = stopper.answers();
    return seen;
  }
};

struct SearchRun {
  BisectStatus status;
  std::vector<BisectObservation> seen;
  std::vector<BisectProbe> probes;
  std::size_t rounds = 0;
  std::size_t provisional_after = 0;  // Launches, until a suspect was first shown.
};

struct SearchScript {
  ProbeOptions options;
  std::vector<BisectObservation> stored;
  std::function<BisectProbe(const BisectProbe&)> launch;  // What really runs, if not what was asked for.
  std::function<void(BisectObservation&)> tamper;         // Changes a result before the search sees it.
};

inline SearchRun bisect(BisectProblem problem, const History& history, Random& random,
                        const SearchScript& script = {}) {
  SearchRun run{.seen = script.stored};
  problem.questions = history.questions.chances.size();
  problem.find_fix = history.fixes;
  problem.undone_at = [&](std::size_t commit) { return history.undone_at(commit); };
  problem.can_revert = [&](std::size_t commit, std::size_t at) {
    return history.reverts_apply && history.undone_at(commit).value_or(SIZE_MAX) > at;
  };
  if (!history.moves.empty()) {
    problem.drift = [&, salt = random.bits()](std::size_t one, std::size_t other) {
      const double noise =
          0.5 * std::exp(0.3 * Random(salt + (one + 1) * (other + 1) * 1000 + one + other).normal());
      return history.distance(run.seen[one].commit, run.seen[other].commit, noise);
    };
  }
  const std::vector<std::size_t> order = random.order(problem.questions);
  for (;; ++run.rounds) {
    const Bisection search(problem, run.seen);
    run.status = search.status();
    if (run.status.provisional && run.provisional_after == 0) run.provisional_after = run.probes.size();
    const std::vector<BisectProbe> probes = search.next(script.options);
    if (probes.empty()) return run;
    for (const BisectProbe& probe : probes) {
      run.probes.push_back(probe);
      // Probes that start beside the ends learn how far to go as those finish.
      const ProbeStopper stopper =
          run.rounds == 0 ? Bisection(problem, run.seen).stopper(probe) : search.stopper(probe);
      BisectObservation& seen = run.seen.emplace_back(
          history.launch(script.launch ? script.launch(probe) : probe, stopper, order, random));
      std::tie(seen.commit, seen.clean, seen.reverted) = std::tie(probe.commit, probe.clean, probe.reverted);
      if (script.tamper) script.tamper(run.seen.back());
    }
  }
}

}  // namespace evalbisect::simulated
