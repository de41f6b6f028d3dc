#include "search/evidence.h"

#include <algorithm>

namespace evalbisect {
namespace {

const SearchAttempt* first_launch(std::span<const SearchAttempt> attempts, std::size_t commit) {
  const auto found = std::ranges::find_if(attempts, [&](const SearchAttempt& attempt) {
    return attempt.commit == commit && attempt.launched() && !attempt.seen->failure;
  });
  return found == attempts.end() ? nullptr : &*found;
}

bool ends_differ_in_accuracy(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  const auto good = std::ranges::find_if(attempts, [](const SearchAttempt& attempt) {
    return attempt.commit == 0 && attempt.launched() && attempt.scored();
  });
  if (good == attempts.end()) return false;
  const Marks marks = marks_by_question(good->seen->answers);
  return std::ranges::any_of(attempts, [&](const SearchAttempt& attempt) {
    return attempt.commit == problem.commits && attempt.scored() &&
           count_flips(marks, attempt.seen->answers).z(problem.tau.value_or(kDefaultTau)) >= 3;
  });
}

// The bad end's commonest failure. One that was seen only once, while the bad end ran to its end twice, is
// put aside until it comes again.
std::optional<Symptom> failure_of_bad_end(const BisectProblem& problem,
                                          std::span<const SearchAttempt> attempts) {
  const auto count = [&](std::optional<Symptom> failure, bool anywhere) {
    return std::ranges::count_if(attempts, [&](const SearchAttempt& attempt) {
      return !attempt.seen->untestable && attempt.seen->failure == failure &&
             (anywhere || attempt.commit == problem.commits);
    });
  };
  const Symptom commonest =
      std::ranges::max({Symptom::startup_failure, Symptom::request_errors, Symptom::crash, Symptom::hang}, {},
                       [&](Symptom failure) { return count(failure, false); });
  if (count(commonest, false) == 0) return std::nullopt;
  if (count(commonest, true) == 1 && count(std::nullopt, false) >= 2) return std::nullopt;
  return commonest;
}

std::optional<double> drift_from_good_end(const BisectProblem& problem, const SearchAttempt* good,
                                          const SearchAttempt& attempt) {
  if (!problem.drift || good == nullptr || attempt.seen->untestable || attempt.seen->failure) return {};
  return good->index == attempt.index ? 0 : problem.drift(good->index, attempt.index);
}

double drift_of_bad_end(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  const SearchAttempt* good = first_launch(attempts, 0);
  double largest = 0;
  for (const SearchAttempt& attempt : attempts) {
    if (attempt.commit != problem.commits) continue;
    largest = std::max(largest, drift_from_good_end(problem, good, attempt).value_or(0));
  }
  return largest;
}

Symptom choose_symptom(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  if (problem.symptom) return *problem.symptom;
  const std::optional<Symptom> failure = failure_of_bad_end(problem, attempts);
  const bool drifted = problem.drift_is_failure && drift_of_bad_end(problem, attempts) > 1;
  if ((failure || drifted) && ends_differ_in_accuracy(problem, attempts)) return Symptom::accuracy;
  if (failure) return *failure;
  return drifted || problem.questions == 0 ? Symptom::drift : Symptom::accuracy;
}

SymptomEvidence yes_or_no_evidence(Symptom symptom) {
  constexpr double kBlur = 0.005;
  return {.symptom = symptom,
          .forecast = {.bins = 2, .clean = {1 - kBlur, kBlur}, .faulty = {kBlur, 1 - kBlur}}};
}

void add_yes_or_no(SymptomEvidence& evidence, const SearchAttempt& attempt, bool showed) {
  // A bad node fails a good commit far more often than it heals a bad one.
  const double false_alarm = 0.9 * fluke_rate(attempt);
  const double miss = 0.1 * fluke_rate(attempt);
  evidence.likelihoods.push_back({.commit = attempt.commit,
                                  .clean = {showed ? false_alarm : 1 - false_alarm},
                                  .faulty = {showed ? 1 - miss : miss}});
  evidence.sources.push_back(attempt.index);
}

SymptomEvidence weigh_failures(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                               Symptom symptom) {
  SymptomEvidence evidence = yes_or_no_evidence(symptom);
  bool sighted = false;
  for (const SearchAttempt& attempt : attempts) {
    if (attempt.seen->failure != symptom) continue;
    evidence.onset = std::max(evidence.onset, attempt.seen->answers.size());
    sighted = true;
  }
  if (symptom != Symptom::startup_failure) {
    evidence.questions = sighted ? std::min(problem.questions, 2 * evidence.onset + 32) : problem.questions;
  }
  // A run that ended before the failure was due shows nothing. The tenth allows for unanswered questions.
  const std::size_t due = std::min(evidence.onset + 1, (evidence.questions * 9 + 9) / 10);
  for (const SearchAttempt& attempt : attempts) {
    const bool showed = attempt.seen->failure == symptom;
    const bool survived = !attempt.seen->failure && attempt.seen->answers.size() >= due;
    if (attempt.seen->untestable || (!showed && !survived)) continue;
    // How the good end ran on another day does not say whether it fails today.
    if (attempt.commit == 0 && attempt.seen->stored) continue;
    add_yes_or_no(evidence, attempt, showed);
    evidence.good_end_seen |= attempt.commit == 0;
    evidence.bad_end_seen |= attempt.commit == problem.commits && attempt.launched();
  }
  const auto stored_end = [&](std::size_t commit, std::optional<Symptom> failure) {
    return std::ranges::find_if(attempts, [&](const SearchAttempt& attempt) {
      return attempt.seen->stored && attempt.commit == commit && attempt.seen->failure == failure;
    });
  };
  if (const auto green = stored_end(0, {});
      green != attempts.end() && stored_end(problem.commits, symptom) != attempts.end()) {
    add_yes_or_no(evidence, *green, false);
    evidence.good_end_seen = evidence.bad_end_seen = true;
  }
  return evidence;
}

SymptomEvidence weigh_drift(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  SymptomEvidence evidence = yes_or_no_evidence(Symptom::drift);
  const SearchAttempt* good = first_launch(attempts, 0);
  // Small harmless steps on the way must not pass for the bad end's large one.
  const double limit = std::max(1.0, drift_of_bad_end(problem, attempts) / 2);
  for (const SearchAttempt& attempt : attempts) {
    if (const auto drift = drift_from_good_end(problem, good, attempt)) {
      add_yes_or_no(evidence, attempt, *drift > limit);
    }
  }
  evidence.good_end_seen = good != nullptr;
  evidence.bad_end_seen = first_launch(attempts, problem.commits) != nullptr;
  return evidence;
}

}  // namespace

SymptomEvidence weigh_evidence(const BisectProblem& problem, std::span<const SearchAttempt> attempts) {
  const Symptom symptom = choose_symptom(problem, attempts);
  if (symptom == Symptom::accuracy) return weigh_accuracy(problem, attempts);
  if (symptom == Symptom::drift) return weigh_drift(problem, attempts);
  return weigh_failures(problem, attempts, symptom);
}

}  // namespace evalbisect
