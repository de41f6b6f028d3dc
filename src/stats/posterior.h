#pragma once

// Where a fault began, given noisy launches. Commit 0 is the good end and n the bad end. The unknowns are the
// first bad commit, the fault's effect (one of a list that the caller defines) and the share of launches in
// which it strikes. Commits between two observed ones share one table, so the cost grows with the number of
// launches, and only linearly with n.

#include <cstddef>
#include <span>
#include <vector>

namespace evalbisect {

struct TriggerRate {
  double rate = 1;
  double prior = 1;
};

// Weights; none needs to sum to 1.
struct CulpritPrior {
  std::vector<double> commits;  // n + 2 entries. 0: the good end has the fault too. n + 1: no commit has it.
  std::vector<double> effects;
  std::vector<TriggerRate> rates;
  std::vector<double> flakiness;  // By effect, a factor on the weights of the rates below 1. Empty means 1.
};

// By effect, the likelihood of one launch's result if the fault did not strike in it, and if it did.
// Positive.
struct LaunchLikelihood {
  std::size_t commit = 0;
  std::vector<double> clean;
  std::vector<double> faulty;
};

// A CI job's result. Such jobs may test something else, or carry patches of their own, so they count only as
// far as they agree with one another about a first bad commit.
struct PastResult {
  std::size_t commit = 0;
  bool failed = false;
};

// The chances of a future launch's results, in bins: entry effect * bins + bin.
struct LaunchForecast {
  std::size_t bins = 0;
  std::vector<double> clean;
  std::vector<double> faulty;
};

class CulpritPosterior {
 public:
  CulpritPosterior() = default;
  CulpritPosterior(const CulpritPrior& prior, std::span<const LaunchLikelihood> launches,
                   std::span<const PastResult> history = {});

  // Marginal probabilities, indexed as in the prior.
  const std::vector<double>& commits() const { return commits_; }
  const std::vector<double>& effects() const { return effects_; }
  const std::vector<double>& rates() const { return rates_; }

  // For each commit 0..n, what launching it is expected to reveal of the first bad commit, in nats.
  std::vector<double> information(const LaunchForecast& forecast) const;
  // What one launch reveals of a commit that is as likely bad as good, in nats.
  double capacity(const LaunchForecast& forecast) const;

 private:
  struct Stretch {
    std::size_t first = 0;
    std::size_t last = 0;
    std::vector<double> effects;  // P(effect), given that the first bad commit lies here.
    std::vector<double> strikes;  // The same, times the mean trigger rate.
  };

  std::vector<Stretch> stretches_;
  std::vector<double> commits_;
  std::vector<double> effects_;
  std::vector<double> rates_;
};

// In nats.
double entropy(std::span<const double> probabilities);

}  // namespace evalbisect
