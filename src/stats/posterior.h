#pragma once

// Where a fault began, given noisy launches. Commit 0 is the good end and n the bad end. The unknowns are the
// first bad commit, the fault's effect (one of a list that the caller defines) and the regime. Commits
// between two observed ones share one table, so the cost grows with the number of launches, and only linearly
// with n.

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <vector>

namespace evalbisect {

// How often launches show the symptom.
struct Regime {
  double prior = 1;
  double rate = 1;                          // Because of the fault, on a commit that has it.
  double background = 0;                    // On any commit.
  std::optional<std::size_t> sick_machine;  // Nearly all of its launches do.

  bool steady() const { return rate == 1 && background == 0; }
};

// Weights; none needs to sum to 1.
struct CulpritPrior {
  std::vector<double> commits;  // n + 2 entries. 0: the good end has the fault too. n + 1: no commit has it.
  std::vector<double> effects;
  std::vector<Regime> regimes;
  std::vector<double>
      flakiness;  // By effect, a factor on the weights of the regimes that are not steady. Empty means 1.
};

// By effect, the likelihood of one launch's result if the fault did not strike in it, and if it did.
// Positive.
struct LaunchLikelihood {
  std::size_t commit = 0;
  std::vector<double> clean;
  std::vector<double> faulty;
  std::size_t machine = 0;
  std::optional<std::size_t> reverted;  // It was of the bad end without this commit; `commit` is then unused.
  bool selected = false;  // The search exists because it failed, so it says nothing of how often launches do.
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
  const std::vector<double>& regimes() const { return regimes_; }

  // If this is the first bad commit: the chance that the bad end fails without it too, for another reason.
  double fails_without(std::size_t commit) const {
    return uncured_.contains(commit) ? uncured_.at(commit) : kPriorUncured;
  }
  static constexpr double kPriorUncured = 0.1;

  // For each commit 0..n, what launching it is expected to reveal of the first bad commit, in nats.
  std::vector<double> information(const LaunchForecast& forecast) const;
  // What one launch reveals of a commit that is as likely bad as good, in nats.
  double capacity(const LaunchForecast& forecast) const;

 private:
  struct Stretch {
    std::size_t first = 0;
    std::size_t last = 0;
    std::vector<double> effects;  // P(effect), given that the first bad commit lies here.
    std::vector<double> strikes;  // The same, times the chance that a bad commit shows the symptom.
    std::vector<double> flukes;   // And that a good one does.
  };

  std::vector<Stretch> stretches_;
  std::vector<double> commits_;
  std::vector<double> effects_;
  std::vector<double> regimes_;
  std::map<std::size_t, double> uncured_;
};

// In nats.
double entropy(std::span<const double> probabilities);

}  // namespace evalbisect
