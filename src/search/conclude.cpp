#include <algorithm>
#include <numeric>
#include <utility>

#include "search/proof.h"
#include "search/shape.h"
#include "search/state.h"

namespace evalbisect {
namespace {

// The doubt that is reported is the posterior's times this, so that it holds in each regime taken alone.
double caution(const BisectState& state) { return state.steady > 0.5 ? 1.7 : 2.8; }

// A verdict that blames nobody needs less: a rare fault takes many launches to rule out.
constexpr double kConfidenceToBlameNobody = 0.95, kConfidenceIfNeverSeen = 0.9;

// Even where a fifth of all launches fail, so many in a row do so under once in a hundred.
constexpr int kFailuresOfAnEnd = 3;
constexpr double kConfidenceInThose = 0.99;

SuspectGroup heaviest_group(const BisectState& state) {
  const std::vector<double>& mass = state.posterior.commits();
  SuspectGroup best;
  SuspectGroup group;
  for (std::size_t commit = 0; commit < mass.size(); ++commit) {
    group.last = commit;
    group.mass += mass[commit];
    if (commit > 0 && commit < state.commits && !state.records[commit].testable()) continue;
    if (group.mass > best.mass) best = group;
    group = {.first = commit + 1};
  }
  // A symptom that comes and goes on every commit may be a fault that the good end has too, or none at all.
  const std::size_t nobody =
      state.records.front().showed > 0 && mass.front() > 0.01 * mass.back() ? 0 : mass.size() - 1;
  if (mass.front() + mass.back() >= best.mass) best = {nobody, nobody, mass.front() + mass.back()};
  return best;
}

void set_suspects(BisectState& state, const SuspectGroup& group) {
  state.status.first = group.first;
  state.status.last = group.last;
  state.status.confidence = std::min(group.mass, 1.0);
}

// The shortest run of candidates with `share` of all candidates' mass.
SuspectGroup shortest_stretch(const BisectState& state, double share) {
  const std::vector<double>& mass = state.posterior.commits();
  const double total = std::accumulate(mass.begin() + 1, mass.end() - 1, 0.0);
  SuspectGroup best{.first = 1, .last = state.commits, .mass = total};
  SuspectGroup window{.first = 1};
  for (window.last = 1; window.last <= state.commits; ++window.last) {
    window.mass += mass[window.last];
    while (window.first < window.last && window.mass - mass[window.first] >= share * total) {
      window.mass -= mass[window.first++];
    }
    if (window.mass >= share * total && window.last - window.first < best.last - best.first) best = window;
  }
  return best;
}

void finish_search(BisectState& state, SearchVerdict verdict, std::string reason, double confidence) {
  state.status.finished = true;
  state.status.verdict = verdict;
  state.status.reason = std::move(reason);
  state.status.confidence = std::min(confidence, 1.0);
}

bool beyond_testing(const CommitRecord& record) { return !record.testable() && !record.deserves_retry(); }

// A short baseline serves only as long as the fault looks large.
bool needs_full_baseline(const BisectState& state) {
  const auto& reference = state.evidence.reference;
  if (!reference) return false;
  // A good end with next to nothing right may have been a fluke.
  if (reference->model.prior().empty())
    return !reference->complete || state.records.front().ran < kFailuresOfAnEnd;
  if (reference->complete) return false;
  return state.posterior.commits().back() > 0.5 ||
         reference->model.mean_drop(state.posterior.effects()) < 3 * reference->model.deviation();
}

// Where launches fail at random, the bad end's first failure may hide what is really wrong with it.
std::optional<std::size_t> end_to_score(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                                        const BisectState& state) {
  const bool is_failure =
      state.evidence.symptom != Symptom::accuracy && state.evidence.symptom != Symptom::drift;
  if (problem.symptom || !is_failure || problem.questions == 0 || state.records.back().passed == 0)
    return std::nullopt;
  for (const std::size_t end : {state.commits, std::size_t{0}}) {
    const auto is_scored = [&](const SearchAttempt& attempt) {
      return attempt.commit == end && attempt.launched() && attempt.scored();
    };
    if (std::ranges::none_of(attempts, is_scored) && state.records[end].showed < 5) return end;
  }
  return std::nullopt;
}

// True if the ends are in order, and the search between them can go on.
bool check_ends(const BisectProblem& problem, std::span<const SearchAttempt> attempts, BisectState& state) {
  const SymptomEvidence& evidence = state.evidence;
  const auto& reference = evidence.reference;
  const double kept = state.status.confidence;
  if (beyond_testing(state.records.back())) {
    finish_search(state, SearchVerdict::kInconclusive, "the bad end cannot be tested", kept);
  } else if (state.records.front().unbuildable) {
    finish_search(state, SearchVerdict::kInconclusive, "the good end cannot be tested", kept);
  } else if (beyond_testing(state.records.front()) &&
             state.records.front().failed_otherwise >= kFailuresOfAnEnd) {
    finish_search(state, SearchVerdict::kGoodEndFails, "the good end fails too, in another way",
                  kConfidenceInThose);
  } else if (!evidence.bad_end_seen) {
    state.required = {{state.commits, evidence.questions, ProbePurpose::bad_end}};
  } else if (!evidence.good_end_seen && reference && reference->good_end_misses >= kFailuresOfAnEnd) {
    finish_search(state, SearchVerdict::kGoodEndFails,
                  "in three launches the good end scored clearly below its stored runs or the floor",
                  kConfidenceInThose);
  } else if (!evidence.good_end_seen || !state.records.front().testable()) {
    state.required = {{0, evidence.questions, ProbePurpose::good_end}};
  } else if (const auto end = end_to_score(problem, attempts, state)) {
    state.required = {{*end, problem.questions, ProbePurpose::measure}};
  } else if (needs_full_baseline(state)) {
    state.required = {{0, problem.questions, ProbePurpose::good_end}};
  } else if (reference && reference->model.prior().empty()) {
    finish_search(state, SearchVerdict::kNotReproduced,
                  "the good end gets too few answers right to show a drop", 0);
  } else if (evidence.symptom == Symptom::drift &&
             state.records.back().passed + state.records.back().showed == 0) {
    finish_search(state, SearchVerdict::kInconclusive, "the ends have no fingerprints to compare", kept);
  }
  return !state.status.finished && state.required.empty();
}

BisectProbe confirming(const BisectState& state, std::size_t commit, bool clean = true) {
  return {commit, state.evidence.questions, ProbePurpose::confirm, clean};
}

void owe_for_blame(const BisectProblem& problem, BisectState& state) {
  constexpr std::size_t kWorthRetrying = 4;
  const SuspectGroup& leader = state.leader;
  for (std::size_t commit = leader.first; commit < leader.last; ++commit) {
    if (state.records[commit].deserves_retry() && leader.last - leader.first <= kWorthRetrying)
      state.owed.push_back(confirming(state, commit, false));
  }
  const CommitRecord& own = state.records[leader.last];
  if (state.proof && state.proof->done() && !state.proof->brief && own.showed < 2)
    state.owed.push_back(confirming(state, leader.last));
  // It comes before the proof, which would be wasted on a break that has been mended.
  const auto undone = problem.undone_at && state.proof ? problem.undone_at(leader.last) : std::nullopt;
  if (undone && *undone < state.commits &&
      (!state.records[*undone].tried() || state.records[*undone].deserves_retry()))
    state.required = {confirming(state, *undone, false)};
}

// Both ends twice, the one that surprises from a clean build. A machine under suspicion gets the good end,
// and another the bad end.
void owe_for_nobody(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                    BisectState& state) {
  const std::size_t end = state.leader.last == 0 ? 0 : state.commits;
  const auto launches = [&](const auto& counts) {
    return std::ranges::count_if(
        attempts, [&](const SearchAttempt& attempt) { return attempt.launched() && counts(attempt); });
  };
  const bool has_clean = !problem.builds || launches([&](const SearchAttempt& attempt) {
                                              return attempt.commit == end && attempt.seen->clean;
                                            }) > 0;
  const int repeats = problem.confidence < 0.95 ? 1 : 2;
  if (!has_clean || state.records[end].ran < repeats + (end == 0 ? 1 : 0))
    state.owed.push_back(confirming(state, end));
  if (end == 0 && state.records.front().passed > 0 && state.records.back().ran < kFailuresOfAnEnd)
    state.owed.push_back(confirming(state, state.commits, false));
  if (end > 0 && state.records.front().ran < repeats) state.owed.push_back(confirming(state, 0, false));

  constexpr int kMostChecksOfAMachine = 6;
  const std::size_t sickest = std::ranges::max_element(state.sickness) - state.sickness.begin();
  const auto there = launches(
      [&](const SearchAttempt& attempt) { return attempt.commit == 0 && attempt.seen->machine == sickest; });
  const auto elsewhere = launches([&](const SearchAttempt& attempt) {
    return attempt.commit == state.commits && attempt.seen->machine != sickest;
  });
  const bool failed_there = std::ranges::any_of(attempts, [&](const SearchAttempt& attempt) {
    return attempt.seen->machine == sickest && state.status.readings[attempt.index] == Reading::kBad;
  });
  if (!failed_there || state.sickness[sickest] < 0.03 || (state.sickness[sickest] >= 0.95 && there > 0) ||
      std::min(there, elsewhere) >= kMostChecksOfAMachine)
    return;
  state.owed.push_back(confirming(state, there <= elsewhere ? 0 : state.commits, false));
  state.owed.back().machine =
      there <= elsewhere ? sickest : (sickest + 1 + elsewhere % (problem.machines - 1)) % problem.machines;
}

void name_leader(BisectState& state) {
  const SuspectGroup& leader = state.leader;
  if (leader.last == 0) {
    finish_search(state, SearchVerdict::kGoodEndFails, "the good end shows the symptom too", leader.mass);
  } else if (leader.first > state.commits) {
    finish_search(state, SearchVerdict::kNotReproduced, "the bad end does no worse than the good end",
                  leader.mass);
  } else {
    const bool alone = leader.first == leader.last;
    const double confidence = 1 - caution(state) * (1 - leader.mass);
    set_suspects(state, leader);
    finish_search(
        state, alone ? SearchVerdict::kCulprit : SearchVerdict::kRange,
        alone ? "confirmed against its parent" : "the commits that would tell these apart are untestable",
        confidence);
    state.status.causes = {{.first = leader.first,
                            .last = leader.last,
                            .confidence = confidence,
                            .proof = describe_proof(*state.proof),
                            .shown_at = state.commits}};
  }
}

void weigh_leader(const BisectProblem& problem, std::span<const SearchAttempt> attempts, BisectState& state) {
  if (state.blames()) {
    state.convinced = state.doubt <= 1;
    // Clean builds are dear, and the leader of an unsteady search changes often.
    if (state.convinced || state.leader.mass > (state.steady > 0.5 ? 0.6 : 0.95))
      state.proof = proof_so_far(problem, attempts, state);
    owe_for_blame(problem, state);
  } else {
    const bool seen = std::ranges::count(state.status.readings, Reading::kBad) > 0;
    state.convinced = state.leader.mass >=
                      std::min(problem.confidence, seen ? kConfidenceToBlameNobody : kConfidenceIfNeverSeen);
    owe_for_nobody(problem, attempts, state);
  }
  if (state.convinced && state.required.empty() && state.owed.empty() &&
      (!state.proof || state.proof->done()))
    name_leader(state);
}

}  // namespace

void conclude_search(const BisectProblem& problem, std::span<const SearchAttempt> attempts,
                     BisectState& state) {
  state.leader = heaviest_group(state);
  state.doubt = caution(state) * (1 - state.leader.mass) / (1 - problem.confidence);
  set_suspects(state, shortest_stretch(state, problem.confidence));
  if (state.required.empty() && check_ends(problem, attempts, state)) {
    const DropShape shape = judge_shape(problem, attempts, state);
    state.split = shape.split;
    state.several_drops = shape.several;
    state.status.curve = shape.curve;
    state.status.total_drop = shape.drop;
    if (shape.probe) state.required = {*shape.probe};
    if (shape.gradual)
      finish_search(state, SearchVerdict::kGradual,
                    "accuracy slides over many commits, and no one of them is to blame", *shape.gradual);
    if (!shape.probe && !shape.gradual && !shape.split) weigh_leader(problem, attempts, state);
  }
  if (!state.status.finished && state.launches_allowed == 0)
    finish_search(state, SearchVerdict::kInconclusive, "the launch budget is spent", state.status.confidence);
}

}  // namespace evalbisect
