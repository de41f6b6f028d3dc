#include "search/shape.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace evalbisect {
namespace {

constexpr std::size_t kLevels = 16;  // Steps from no loss to the bad end's.

// The launches of one commit.
struct Rung {
  std::size_t commit = 0;
  std::size_t first_launch = 0;
  std::vector<ScoreTally> tallies;
  double loss = 0;   // The share of right answers lost, pooled.
  double error = 0;  // Its standard error.
  double longest = 0;
};

std::vector<Rung> rungs_of(std::span<const SearchAttempt> attempts, const BisectState& state) {
  const AccuracyReference& reference = *state.evidence.reference;
  std::map<std::size_t, Rung> by_commit;
  for (const SearchAttempt& attempt : attempts) {
    const ScoreTally tally = attempt.scored() && attempt.commit <= state.commits
                                 ? reference.tally(attempt.seen->answers)
                                 : ScoreTally();
    const bool sick =
        attempt.seen->machine < state.sickness.size() && state.sickness[attempt.seen->machine] > 0.5;
    if (tally.expected > 0 && !sick)
      by_commit.try_emplace(attempt.commit, Rung{attempt.commit, attempt.index})
          .first->second.tallies.push_back(tally);
  }
  std::vector<Rung> rungs;
  for (auto& [commit, rung] : by_commit) {
    double right = 0;
    double expected = 0;
    for (const ScoreTally& tally : rung.tallies) {
      right += tally.right;
      expected += tally.expected;
      rung.longest = std::max(rung.longest, tally.questions);
    }
    rung.loss = 1 - right / expected;
    double precision = 0;
    for (const ScoreTally& tally : rung.tallies)
      precision += std::pow(
          reference.model.accuracy() / reference.model.deviation_of(tally, std::clamp(rung.loss, 0.0, 0.99)),
          2);
    rung.error = 1 / std::sqrt(precision);
    rungs.push_back(std::move(rung));
  }
  return rungs;
}

// Prior times likelihood of each shape, summed over its places and sizes.
struct ShapeOdds {
  long double one = 0, two = 0, slide = 0;
  std::vector<long double> between;  // By rung: the part of `two` in which it lies between the steps.

  double share(long double part) const { return static_cast<double>(part / (one + two + slide)); }
};

class ShapeFit {
 public:
  ShapeFit(const std::vector<Rung>& rungs, const DropModel& model)
      : rungs_(rungs), model_(model), odds_{.between = std::vector<long double>(rungs.size())} {
    const Rung& bad = rungs.back();
    for (const double scale : {0.8, 1.3}) {
      for (const double error : {-1.5, -0.75, 0.0, 0.75, 1.5}) {
        for (const double z : {-2.0, -1.0, 0.0, 1.0, 2.0}) {
          const double loss = std::clamp(
              bad.loss + z * bad.error - error * model.deviation() / model.accuracy(), 0.001, 0.995);
          add((scale < 1 ? 0.7 : 0.3) * std::exp(-error * error / 2), loss, error, scale);
        }
      }
    }
  }

  const ShapeOdds& odds() const { return odds_; }

 private:
  using Products = std::vector<long double>;  // Entry n: over the first n rungs.

  // The chance that a step falls just before this rung.
  double gap(std::size_t rung) const {
    return static_cast<double>(rungs_[rung].commit - rungs_[rung - 1].commit) /
           static_cast<double>(rungs_.back().commit);
  }

  void add(double weight, double loss, double error, double scale) {
    // Beside the levels, three kinds of commit whose launches do not all score alike.
    enum Unsteady : std::size_t { kHalfTheTime = kLevels + 1, kRandomFailures, kAnySize, kKinds };
    std::array<Products, kKinds> upto;
    upto.fill({1});
    for (const Rung& rung : rungs_) {
      for (Products& products : upto) products.push_back(products.back());
      for (const ScoreTally& tally : rung.tallies) {
        std::array<double, kKinds> chance{};
        for (std::size_t level = 0; level <= kLevels; ++level)
          chance[level] =
              0.995 * model_.density(tally, loss * static_cast<double>(level) / kLevels, error, scale) +
              0.005;
        chance[kHalfTheTime] = (chance[0] + chance[kLevels]) / 2;
        chance[kRandomFailures] = 0.8 * chance[0] + 0.2 * chance[kLevels];
        chance[kAnySize] = 0.6 * std::accumulate(&chance[3], &chance[kLevels + 1], 0.0) / (kLevels - 2) + 0.4;
        for (std::size_t kind = 0; kind < kKinds; ++kind) upto[kind].back() *= chance[kind];
      }
    }
    const std::size_t end = rungs_.size();
    const auto over = [&](std::size_t kind, std::size_t from, std::size_t to) {
      return upto[kind][to] / upto[kind][from];
    };
    const double least = std::max(0.1, 2.5 * model_.deviation() / (loss * model_.accuracy())) * kLevels;
    for (std::size_t step = 1; step < end; ++step) {
      const long double before = weight * gap(step) * over(0, 0, step);
      odds_.one += before * (0.6 * over(kLevels, step, end) + 0.1 * over(kHalfTheTime, step, end) +
                             0.05 * over(kAnySize, step, end)) +
                   weight * gap(step) * 0.1 * over(kRandomFailures, 0, step) * over(kLevels, step, end);
      for (std::size_t second = step + 1; second < end; ++second) {
        long double middle = 0;
        for (auto level = static_cast<std::size_t>(std::ceil(least));
             static_cast<double>(level) <= kLevels - least; ++level)
          middle += over(level, step, second);
        const long double both =
            0.1 * 2 * before * gap(second) * middle / kLevels * over(kLevels, second, end);
        odds_.two += both;
        for (std::size_t rung = step; rung < second; ++rung) odds_.between[rung] += both;
      }
    }
    constexpr int kParts = 8;  // A slide starts and ends on these; one over the whole range is the likeliest.
    for (int from = 0; from < kParts; ++from) {
      for (int to = from + 1; to <= kParts; ++to) {
        long double product = weight * 0.05 * (to - from == kParts ? 0.4 : 0.6 / 35);
        for (std::size_t rung = 0; rung < end; ++rung) {
          const double along =
              (kParts * static_cast<double>(rungs_[rung].commit) / static_cast<double>(rungs_.back().commit) -
               from) /
              (to - from);
          const double level = kLevels * std::clamp(along, 0.0, 1.0);
          product *= std::lerp(over(static_cast<std::size_t>(level), rung, rung + 1),
                               over(static_cast<std::size_t>(std::ceil(level)), rung, rung + 1),
                               static_cast<long double>(level - std::floor(level)));
        }
        if (rungs_.back().commit * (to - from) >= 6 * std::size_t{kParts}) odds_.slide += product;
      }
    }
  }

  const std::vector<Rung>& rungs_;
  const DropModel& model_;
  ShapeOdds odds_;
};

// The rung just after the largest fall, less `doubt` standard errors, and that fall.
std::pair<std::size_t, double> steepest(const std::vector<Rung>& rungs, double doubt) {
  std::pair<std::size_t, double> best{1, -HUGE_VAL};
  for (std::size_t rung = 1; rung < rungs.size(); ++rung) {
    const double fall = rungs[rung].loss - rungs[rung - 1].loss -
                        doubt * std::hypot(rungs[rung].error, rungs[rung - 1].error);
    if (fall > best.second) best = {rung, fall};
  }
  return best;
}

// Enough questions to place a score to within a tenth of the drop.
std::size_t questions_to_measure(const BisectProblem& problem, const DropModel& model, double loss) {
  const double needed =
      model.accuracy() * (loss / 2 * (1 - loss / 2) + 0.04) / std::pow(0.1 * loss * model.accuracy(), 2);
  return std::min(problem.questions,
                  std::max<std::size_t>(64, static_cast<std::size_t>(std::min(needed, 1e9))));
}

// The middle of the steepest stretch; where that is one commit, its less measured side.
std::size_t commit_to_measure(const std::vector<Rung>& rungs, const BisectState& state) {
  const std::size_t rung = steepest(rungs, 0).first;
  const Rung& older = rungs[rung - 1];
  const Rung& newer = rungs[rung];
  const std::size_t middle = (older.commit + newer.commit) / 2;
  for (std::size_t away = 0; middle + away < newer.commit; ++away) {
    for (const std::size_t commit : {middle + away, middle - std::min(middle, away)}) {
      if (commit > older.commit && state.records[commit].testable()) return commit;
    }
  }
  return older.error > newer.error ? older.commit : newer.commit;
}

}  // namespace

DropShape judge_shape(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                      const BisectState& state) {
  constexpr std::size_t kRungsOfASlide = 8, kMostLaunches = 40;
  const auto& reference = state.evidence.reference;
  if (!reference || reference->model.prior().empty()) return {};
  const DropModel& model = reference->model;
  const std::vector<Rung> rungs = rungs_of(attempts, state);
  if (rungs.size() < 2 || rungs.front().commit != 0 || rungs.back().commit != state.commits) return {};
  const Rung& bad = rungs.back();
  DropShape shape{.drop = model.accuracy() * (bad.loss - rungs.front().loss)};
  for (const Rung& rung : rungs) shape.curve[rung.commit] = model.accuracy() * (1 - rung.loss);
  const auto lies_between = [&](const Rung& rung) {
    return std::min(rung.loss, bad.loss - rung.loss) > std::max(1.5 * rung.error, 0.07 * bad.loss);
  };
  if (reference->start > 0 || bad.loss * model.accuracy() < 4 * model.deviation() ||
      std::ranges::none_of(rungs, lies_between))
    return shape;

  const ShapeOdds odds = ShapeFit(rungs, model).odds();
  const double several = odds.share(odds.two + odds.slide);
  shape.several = several > 0.5;
  if (several < (state.doubt < 10 ? 0.2 : 0.7)) return shape;

  const auto [cliff, fall] = steepest(rungs, 2);
  const bool has_cliff = fall > 0.25 * bad.loss;
  if (odds.share(odds.slide) >= 0.98 && rungs.size() >= kRungsOfASlide && !has_cliff) {
    shape.gradual = odds.share(odds.slide);
    return shape;
  }
  // The earliest launch that will do, so that later ones do not move the split.
  const Rung* middle = nullptr;
  const bool spent = state.evidence.sources.size() > kMostLaunches;
  const bool stairs = several > 0.98 && has_cliff && rungs[cliff].commit == rungs[cliff - 1].commit + 1;
  for (std::size_t rung = 1; rung + 1 < rungs.size(); ++rung) {
    const bool parts = odds.share(odds.between[rung]) > 0.95 ||
                       ((stairs || (spent && several > 0.98)) && lies_between(rungs[rung]));
    if (parts && (middle == nullptr || rungs[rung].first_launch < middle->first_launch))
      middle = &rungs[rung];
  }
  if (middle != nullptr) shape.split = middle->commit;
  if (middle != nullptr || spent) return shape;

  const std::size_t questions = questions_to_measure(problem, model, bad.loss);
  const auto is_short = [&](const Rung& rung) {
    return rung.longest < 0.6 * static_cast<double>(questions) && rung.tallies.size() < 6;
  };
  std::size_t commit = commit_to_measure(rungs, state);
  if (several < 0.98 && state.doubt < 10) {
    // A verdict is near, and all that matters is whether one score lies between the ends'.
    const Rung* between = &rungs[std::ranges::max_element(odds.between) - odds.between.begin()];
    const Rung* least =
        std::ranges::min({between, &bad, rungs.data()}, {}, [](const Rung* rung) { return -rung->error; });
    if (least->tallies.size() >= 3 && !is_short(*least)) return shape;
    commit = least->commit;
  }
  shape.probe = {is_short(rungs.front()) ? 0
                 : is_short(bad)         ? bad.commit
                                         : commit,
                 questions, ProbePurpose::measure};
  return shape;
}

}  // namespace evalbisect
