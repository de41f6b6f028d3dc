#include "stats/posterior.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "stats/normal.h"
#include "support/property.h"

namespace evalbisect {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

// An independent model of a launch, per question and with its own grids, for which exact figures are known:
// one baseline run with 1,194 of 1,319 right, and probes of eight questions that it got right.
class WorkedExample {
 public:
  static CulpritPrior prior(std::size_t commits) {
    CulpritPrior result{.commits = std::vector(commits + 2, 0.9 / static_cast<double>(commits)),
                        .regimes = {{0.7}, {0.225, 0.5}, {0.075, 0.2}}};
    result.commits.front() = 0;
    result.commits.back() = 0.1;
    for (int step = -4; step <= 4; ++step) {
      result.effects.insert(result.effects.end(), kLosses.size(), std::exp(-0.75 * step * 0.75 * step / 2));
    }
    return result;
  }

  static LaunchLikelihood probe(std::size_t commit, int wrong) {
    LaunchLikelihood launch{.commit = commit};
    for (int step = -4; step <= 4; ++step) {
      std::vector<double> by_loss;
      by_loss.reserve(std::size(kLosses));
      for (const double loss : kLosses) by_loss.push_back(likelihood(wrong, loss, error(step)));
      const double clean = likelihood(wrong, 0, error(step));
      const double fluke = by_loss.back() / 2 + std::accumulate(by_loss.begin(), by_loss.end(), clean) / 20;
      for (const double faulty : by_loss) {
        launch.clean.push_back(0.99 * clean + 0.01 * fluke);
        launch.faulty.push_back(0.99 * faulty + 0.01 * fluke);
      }
    }
    return launch;
  }

  static LaunchForecast forecast() {
    LaunchForecast result{.bins = 10};
    for (int step = -4; step <= 4; ++step) {
      for (const double loss : kLosses) {
        add_bins(result.clean, 0, error(step));
        add_bins(result.faulty, loss, error(step));
      }
    }
    return result;
  }

 private:
  static constexpr std::array kLosses{0.02, 0.03, 0.05, 0.08, 0.15, 0.3, 0.5, 0.75, 0.99};
  static constexpr double kAccuracy = 1194.0 / 1319;
  static constexpr double kTau = 0.008;
  static constexpr double kVariance = kTau * kTau + 0.04 / (2 * 1319);

  static double error(int step) { return 0.75 * step * std::sqrt(kVariance); }

  static double likelihood(int wrong, double loss, double error) {
    double sum = 0;
    for (int step = -6; step <= 6; ++step) {
      const double z = step / 2.0;
      const double drop = kAccuracy - (kAccuracy - error - z * kTau) * (1 - loss);
      for (int tenths = 1; tenths <= 10; ++tenths) {
        const double usual = 1 - tenths * tenths / 100.0 * (1 - kAccuracy);
        const double shifted =
            drop >= 0 ? usual * (1 - drop / kAccuracy) : usual - (1 - usual) * drop / (1 - kAccuracy);
        const double right = std::clamp(shifted, 0.001, 0.999);
        sum += std::exp(-z * z / 2) * std::pow(right, 8 - wrong) * std::pow(1 - right, wrong);
      }
    }
    return sum;
  }

  static void add_bins(std::vector<double>& bins, double loss, double error) {
    const double mean = kAccuracy - (kAccuracy - error) * (1 - loss);
    const double deviation = std::sqrt(kVariance + kAccuracy * loss * (1 - loss) / 1319);
    double below = 0;
    for (const double edge : {-0.01, 0.0, 0.01, 0.02, 0.03, 0.045, 0.07, 0.12, 0.3, 9.0}) {
      bins.push_back(normal_cdf((edge - mean) / deviation) - below);
      below += bins.back();
    }
  }
};

std::ptrdiff_t most_telling(const CulpritPosterior& posterior) {
  const std::vector<double> gains = posterior.information(WorkedExample::forecast());
  return std::ranges::max_element(gains) - gains.begin();
}

TEST(CulpritPosterior, MatchesAWorkedSearchOfFourCommits) {
  const CulpritPrior prior = WorkedExample::prior(4);
  std::vector<LaunchLikelihood> launches{WorkedExample::probe(4, 8)};
  CulpritPosterior posterior(prior, launches);
  EXPECT_THAT(posterior.commits(),
              Pointwise(DoubleNear(1e-5), {0.0, .24858, .24858, .24858, .24858, .00569}));
  EXPECT_THAT(posterior.information(WorkedExample::forecast()),
              Pointwise(DoubleNear(1e-4), {0.0, .4530, .5298, .3951, .0132}));

  launches.push_back(WorkedExample::probe(2, 0));
  posterior = CulpritPosterior(prior, launches);
  EXPECT_THAT(posterior.commits(),
              Pointwise(DoubleNear(1e-5), {0.0, .04679, .04679, .44808, .44808, .01026}));
  EXPECT_EQ(most_telling(posterior), 3);

  launches.push_back(WorkedExample::probe(3, 8));
  posterior = CulpritPosterior(prior, launches);
  EXPECT_THAT(posterior.commits(),
              Pointwise(DoubleNear(1e-5), {0.0, .03932, .03932, .91476, .00646, .00015}));
  EXPECT_EQ(most_telling(posterior), 2);
}

double mass_between(const CulpritPosterior& posterior, std::size_t first, std::size_t last) {
  return std::accumulate(&posterior.commits()[first], &posterior.commits()[last] + 1, 0.0);
}

TEST(CulpritPosterior, EighteenCiJobsLeaveFourSuspects) {
  std::vector<PastResult> jobs;
  for (const std::size_t base : {116U, 120U, 124U}) jobs.insert(jobs.end(), 3, {base, false});
  for (const std::size_t base : {128U, 128U, 128U, 130U, 132U, 134U, 136U, 138U, 140U})
    jobs.push_back({base, true});
  EXPECT_GT(mass_between(CulpritPosterior(WorkedExample::prior(256), {}, jobs), 125, 128), 0.99);
}

TEST(CulpritPosterior, CiJobsThatNeverFailMayJustBeBlindToTheFault) {
  const std::vector<PastResult> jobs(20, {200, false});
  EXPECT_GT(mass_between(CulpritPosterior(WorkedExample::prior(256), {}, jobs), 1, 200), 0.2);
}

TEST(CulpritPosterior, AgreesWithBayesRuleCellByCell) {
  EXPECT_PROPERTY([] {
    const std::size_t commits = *rc::gen::inRange(1U, 12U);
    const auto positive = [] { return *rc::gen::inRange(1, 1000) / 1000.0; };
    CulpritPrior prior{.effects = {positive(), positive()},
                       .regimes = {{positive()}, {positive(), 0.4, 0.1}}};
    std::generate_n(std::back_inserter(prior.commits), commits + 2, positive);
    std::vector<LaunchLikelihood> launches(*rc::gen::inRange(0U, 8U));
    for (LaunchLikelihood& launch : launches) {
      launch = {
          *rc::gen::inRange<std::size_t>(0, commits + 1), {positive(), positive()}, {positive(), positive()}};
    }

    std::vector<double> expected(commits + 2);
    for (std::size_t cell = 0; cell < 4 * expected.size(); ++cell) {
      const std::size_t effect = cell % 2;
      const Regime rate = prior.regimes[cell / 2 % 2];
      double weight = prior.commits[cell / 4] * prior.effects[effect] * rate.prior;
      for (const LaunchLikelihood& launch : launches) {
        weight *= std::lerp(launch.clean[effect], launch.faulty[effect],
                            std::lerp(rate.background, 1.0, launch.commit >= cell / 4 ? rate.rate : 0));
      }
      expected[cell / 4] += weight;
    }
    const double total = std::accumulate(expected.begin(), expected.end(), 0.0);
    const CulpritPosterior posterior(prior, launches);
    for (std::size_t commit = 0; commit < expected.size(); ++commit) {
      RC_ASSERT(std::abs(posterior.commits()[commit] - expected[commit] / total) < 1e-6);
    }
  });
}

TEST(CulpritPosterior, SurvivesHundredsOfUnlikelyLaunches) {
  const CulpritPrior prior{.commits = {1, 1, 1, 1}, .effects = {1}, .regimes = {{}}};
  std::vector<LaunchLikelihood> launches(150, {1, {1e-4}, {1e-9}});
  launches.insert(launches.end(), 150, {2, {1e-9}, {1e-4}});
  EXPECT_NEAR(CulpritPosterior(prior, launches).commits()[2], 1, 1e-12);
}

}  // namespace
}  // namespace evalbisect
