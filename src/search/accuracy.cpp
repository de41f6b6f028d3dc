#include "search/accuracy.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "search/evidence.h"
#include "stats/paired.h"

namespace evalbisect {
namespace {

// The first broken run says whether the fault comes late. If it does, the latest onset in any run counts.
std::size_t onset_of_fault(std::span<const SearchAttempt> scored) {
  std::size_t onset = 0;
  for (const SearchAttempt& attempt : scored) {
    if (attempt.commit == 0) continue;
    onset = std::max(onset, late_onset(attempt.seen->answers));
    if (onset == 0 && share_right(attempt.seen->answers) < 0.25) return 0;
  }
  return onset;
}

// The good end's longest launch, unless another is clearly better.
const SearchAttempt* choose_baseline(std::span<const SearchAttempt> scored, AccuracyReference& reference) {
  const SearchAttempt* chosen = nullptr;
  for (const SearchAttempt& attempt : scored) {
    if (attempt.commit != 0 || !attempt.launched()) continue;
    const std::vector<SentAnswer>& answers = attempt.seen->answers;
    if (reference.expectation.missed_by(answers)) {
      ++reference.good_end_misses;
    } else if (chosen == nullptr) {
      chosen = &attempt;
    } else {
      const double worse = count_flips(marks_by_question(chosen->seen->answers), answers).z(kDefaultTau);
      if (worse <= -3.5 || (worse < 3.5 && answers.size() > chosen->seen->answers.size())) chosen = &attempt;
    }
  }
  return chosen;
}

// Stored runs join the baseline only if today's launch agrees with them.
BaselineSummary pool_baseline(std::vector<Marks> runs, const BaselineSummary& stored, const Marks& today) {
  if (!runs.empty()) {
    const PairedTest test = paired_test(stored, summarise_runs({&today, 1}), launch_noise(stored));
    if (std::abs(test.drop) > 2.5 * test.standard_error) runs.clear();
  }
  runs.push_back(today);
  return summarise_runs(runs, stored.tau);
}

// The share of answers that change between healthy launches, from each run and the one before it. Only flips
// that a fault cannot explain are counted, and a broken run has no weight.
double estimate_disagreement(std::span<const SearchAttempt> scored, double accuracy) {
  constexpr double kPriorQuestions = 30;
  double flipped = kPriorQuestions * std::max(0.04, 0.4 * accuracy * (1 - accuracy));
  double compared = kPriorQuestions;
  for (std::size_t index = 1; index < scored.size(); ++index) {
    const AnswerFlips flips =
        count_flips(marks_by_question(scored[index - 1].seen->answers), scored[index].seen->answers);
    if (flips.common == 0 || accuracy == 0) continue;
    const double both_ways = std::min(flips.lost, flips.gained);
    const double weight = std::pow(std::min(1.0, (flips.kept + both_ways) / (flips.common * accuracy)), 4);
    flipped += weight * std::min(flips.lost + flips.gained, 2 * both_ways + 2 * std::sqrt(both_ways + 1));
    compared += weight * flips.common;
  }
  return flipped / compared;
}

// Returns the number of questions that the baseline covers.
std::size_t fit_model(AccuracyReference& reference, std::span<const SearchAttempt> scored) {
  const BaselineSummary& baseline = reference.baseline;
  std::size_t covered = 0;
  double answers = 0;
  for (std::size_t question = 0; question < baseline.questions(); ++question) {
    covered += baseline.runs_answering(question) > 0 ? 1 : 0;
    answers += baseline.runs_answering(question);
  }
  const double accuracy = baseline_accuracy(baseline);
  // Runs of different lengths differ by their questions, which is not launch noise.
  const double tau = baseline.answered.empty() ? launch_noise(baseline) : baseline.tau.value_or(kDefaultTau);
  reference.model = DropModel({.accuracy = accuracy,
                               .questions = static_cast<double>(covered - std::min(covered, reference.start)),
                               .runs = answers / static_cast<double>(covered),
                               .disagreement = estimate_disagreement(scored, accuracy),
                               .tau = tau});
  return covered;
}

void add_scores(SymptomEvidence& evidence, std::span<const SearchAttempt> scored,
                const SearchAttempt& baseline) {
  const AccuracyReference& reference = *evidence.reference;
  evidence.effects = reference.model.prior();
  evidence.flakiness = reference.model.flakiness();
  evidence.forecast = reference.model.forecast();
  const std::size_t effects = evidence.effects.size();
  for (const SearchAttempt& attempt : scored) {
    if (attempt.commit == 0 && attempt.seen->stored && attempt.index != baseline.index) continue;
    LaunchLikelihood likelihood;
    if (attempt.index == baseline.index) {  // Clean by definition.
      likelihood.clean.assign(effects, 1);
      likelihood.faulty.assign(effects, fluke_rate(attempt));
    } else if (const ScoreTally tally = reference.tally(attempt.seen->answers); tally.questions > 0) {
      likelihood = reference.model.likelihood(tally, fluke_rate(attempt));
    } else {
      continue;
    }
    likelihood.commit = attempt.commit;
    evidence.likelihoods.push_back(std::move(likelihood));
    evidence.sources.push_back(attempt.index);
  }
}

}  // namespace

SymptomEvidence weigh_accuracy(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  SymptomEvidence evidence{.questions = problem.questions};
  AccuracyReference& reference = evidence.reference.emplace();
  std::vector<SearchAttempt> scored;
  std::vector<Marks> stored;
  for (const SearchAttempt& attempt : attempts) {
    if (!attempt.scored()) continue;
    scored.push_back(attempt);
    const std::span<const SentAnswer> answers = attempt.seen->answers;
    if (attempt.commit == 0 && attempt.seen->stored) stored.push_back(marks_by_question(answers));
    if (attempt.commit == problem.commits && attempt.launched() && !evidence.bad_end_seen) {
      evidence.bad_end_seen = true;
      reference.bad_end = marks_by_question(answers.subspan(late_onset(answers)));
    }
  }
  reference.expectation = {
      .stored = summarise_runs(stored, problem.tau), .floor = problem.floor, .questions = problem.questions};
  // The onset varies from launch to launch, so a clean run must get well past it.
  evidence.onset = std::min(onset_of_fault(scored), problem.questions);
  reference.start = std::min(evidence.onset * 3 / 2, (3 * evidence.onset + problem.questions) / 4);

  const SearchAttempt* baseline = choose_baseline(scored, reference);
  const bool stored_ends = std::ranges::any_of(scored, [&](const SearchAttempt& attempt) {
    return attempt.seen->stored && attempt.commit == problem.commits && !stored.empty() &&
           count_flips(stored.front(), attempt.seen->answers).z(problem.tau.value_or(kDefaultTau)) >= 2;
  });
  if (stored_ends) {
    baseline = &*std::ranges::find_if(
        scored, [](const SearchAttempt& attempt) { return attempt.seen->stored && attempt.commit == 0; });
    reference.baseline = reference.expectation.stored;
    evidence.bad_end_seen = true;
  } else if (baseline == nullptr) {
    return evidence;
  } else {
    reference.baseline = pool_baseline(std::move(stored), reference.expectation.stored,
                                       marks_by_question(baseline->seen->answers));
  }
  evidence.good_end_seen = true;
  const std::size_t covered = fit_model(reference, scored);
  reference.complete = covered >= problem.questions * 9 / 10;
  evidence.questions = reference.complete ? problem.questions : covered;
  reference.complete |= stored_ends;
  if (!reference.model.prior().empty()) add_scores(evidence, scored, *baseline);
  return evidence;
}

}  // namespace evalbisect
