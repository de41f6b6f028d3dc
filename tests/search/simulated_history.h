#pragma once

// A range of commits with a known fault, and the loop that bisects it. Shared with the simulation in bench/.

#include <cmath>
#include <cstddef>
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

  bool faulty(std::size_t commit) const { return (commit >= culprit) != fixes; }

  // Changes lie at right angles to one another and to the noise, which is about half the limit.
  double distance(std::size_t one, std::size_t other, double noise) const {
    double squares = noise * noise;
    for (const auto& [commit, size] : moves)
      squares += (one >= commit) != (other >= commit) ? size * size : 0;
    return std::sqrt(squares);
  }

  BisectObservation launch(std::size_t commit, ProbeStopper stopper, const std::vector<std::size_t>& order,
                           Random& random) const {
    if (unbuildable.contains(commit)) return {.commit = commit, .untestable = true};
    const bool strikes = faulty(commit) && random.chance(rate);
    const bool fluke = random.chance(flukes);
    const double shift = tau * random.normal();
    if (strikes && failure == Symptom::startup_failure) return {.commit = commit, .failure = failure};
    for (std::size_t sent = 0; !stopper.done(); ++sent) {
      const bool hit = strikes && sent >= onset;
      if (hit && failure) return {.commit = commit, .failure = failure, .answers = stopper.answers()};
      const double lost = fluke ? questions.accuracy : (hit ? drop : 0);
      stopper.add(order[sent], random.chance(questions.chance(order[sent], shift, lost)));
    }
    return {.commit = commit, .answers = stopper.answers()};
  }
};

struct SearchRun {
  BisectStatus status;
  std::vector<BisectObservation> seen;
  std::vector<BisectProbe> probes;
  std::size_t rounds = 0;
};

struct SearchScript {
  ProbeOptions options;
  std::vector<BisectObservation> stored;
  std::function<void(BisectObservation&)> tamper;  // Changes a result before the search sees it.
};

inline SearchRun bisect(BisectProblem problem, const History& history, Random& random,
                        const SearchScript& script = {}) {
  SearchRun run{.seen = script.stored};
  problem.questions = history.questions.chances.size();
  problem.find_fix = history.fixes;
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
    const std::vector<BisectProbe> probes = search.next(script.options);
    if (probes.empty()) return run;
    for (const BisectProbe& probe : probes) {
      run.probes.push_back(probe);
      run.seen.push_back(history.launch(probe.commit, search.stopper(probe), order, random));
      if (script.tamper) script.tamper(run.seen.back());
    }
  }
}

}  // namespace evalbisect::simulated
