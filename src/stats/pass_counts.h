#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

namespace evalbisect {

// The results of one test in some group: at one commit, or on one runner.
struct PassCounts {
  int passed = 0, failed = 0;

  int total() const { return passed + failed; }
  double failure_rate() const { return total() > 0 ? static_cast<double>(failed) / total() : 0; }
  void add(bool pass) { ++(pass ? passed : failed); }

  PassCounts operator+(PassCounts other) const { return {passed + other.passed, failed + other.failed}; }
  PassCounts operator-(PassCounts other) const { return {passed - other.passed, failed - other.failed}; }
  bool operator==(const PassCounts&) const = default;
};

PassCounts sum_counts(std::span<const PassCounts> groups);

// The log-likelihood of the results at their own failure rate: 0 if they all agree, else negative.
double rate_fit(PassCounts counts);

double log_gamma(double x);
double log_binomial(double n, double k);

// Fisher's exact test: the chance that `inside` has this many of the failures or more, if they fall at
// random.
double excess_failure_chance(PassCounts inside, PassCounts outside);

// Groups that fail more than the rest.
struct FailingGroups {
  std::vector<size_t> groups;
  PassCounts inside, outside;
  double chance = 1;  // Of so sharp a division at random, allowing for the choice of groups.
};

// The groups, such as runners, that the failures belong to, if that is beyond chance. A group needs two
// results to count: with one job on each runner, any failures would "belong" to theirs.
std::optional<FailingGroups> find_failing_groups(std::span<const PassCounts> groups);

}  // namespace evalbisect
