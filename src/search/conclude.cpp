#include <algorithm>
#include <numeric>
#include <utility>

#include "search/state.h"

namespace evalbisect {
namespace {

// A verdict that blames nobody needs less: a rare fault takes many launches to rule out.
constexpr double kConfidenceToBlameNobody = 0.95;

// One launch in a hundred is a fluke, and two on one machine may well share theirs.
constexpr double kConfidenceInTwoFailures = 0.99;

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
  return best;
}

void set_suspects(BisectState& state, const SuspectGroup& group) {
  state.status.first = std::min(state.answer(group.first), state.answer(group.last));
  state.status.last = std::max(state.answer(group.first), state.answer(group.last));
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
  if (reference->model.prior().empty()) return !reference->complete || state.records.front().ran < 2;
  if (reference->complete) return false;
  return state.posterior.commits().back() > 0.5 ||
         reference->model.mean_drop(state.posterior.effects()) < 3 * reference->model.deviation();
}

// True if the ends are in order, and the search between them can go on.
bool check_ends(const BisectProblem& problem, BisectState& state) {
  const SymptomEvidence& evidence = state.evidence;
  const auto& reference = evidence.reference;
  const double kept = state.status.confidence;
  if (beyond_testing(state.records.back())) {
    finish_search(state, SearchVerdict::kInconclusive, "the bad end cannot be tested", kept);
  } else if (state.records.front().unbuildable) {
    finish_search(state, SearchVerdict::kInconclusive, "the good end cannot be tested", kept);
  } else if (beyond_testing(state.records.front())) {
    finish_search(state, SearchVerdict::kGoodEndFails, "the good end fails too, in another way",
                  kConfidenceInTwoFailures);
  } else if (!evidence.bad_end_seen) {
    state.required = {state.commits, evidence.questions, ProbePurpose::bad_end};
  } else if (!evidence.good_end_seen && reference && reference->good_end_misses >= 2) {
    finish_search(state, SearchVerdict::kGoodEndFails,
                  "in two launches the good end scored clearly below its stored runs or the floor",
                  kConfidenceInTwoFailures);
  } else if (!evidence.good_end_seen) {
    state.required = {0, evidence.questions, ProbePurpose::good_end};
  } else if (needs_full_baseline(state)) {
    state.required = {0, problem.questions, ProbePurpose::good_end};
  } else if (reference && reference->model.prior().empty()) {
    finish_search(state, SearchVerdict::kNotReproduced,
                  "the good end gets too few answers right to show a drop", 0);
  } else if (evidence.symptom == Symptom::drift &&
             state.records.back().clean + state.records.back().showed == 0) {
    finish_search(state, SearchVerdict::kInconclusive, "the ends have no fingerprints to compare", kept);
  }
  return !state.status.finished && !state.required;
}

// The leader's last commit must have shown the symptom, and the commit before its first must have run clean,
// twice each. A stored run or a CI job can stand in for the second time.
std::vector<std::size_t> launches_owed(const BisectProblem& problem, const BisectState& state) {
  constexpr std::size_t kWorthRetrying = 4;
  const SuspectGroup& leader = state.leader;
  const int repeats = problem.confidence < 0.95 ? 1 : 2;
  std::vector<std::size_t> owed;
  const auto owe = [&](std::size_t commit, int launches, bool in_the_past) {
    owed.insert(owed.end(), std::max(0, std::max(1, repeats - (in_the_past ? 1 : 0)) - launches), commit);
  };
  for (std::size_t commit = leader.first; commit < leader.last; ++commit) {
    if (state.records[commit].deserves_retry() && leader.last - leader.first <= kWorthRetrying) {
      owed.push_back(commit);
    }
  }
  if (leader.last <= state.commits) {
    owe(leader.last, state.records[leader.last].showed, state.records[leader.last].past_showed);
  }
  if (leader.first > 0) {
    owe(leader.first - 1, state.records[leader.first - 1].clean, state.records[leader.first - 1].past_clean);
  }
  if (leader.first > state.commits) owe(0, state.records.front().clean, false);
  return owed;
}

void name_leader(BisectState& state) {
  const SuspectGroup& leader = state.leader;
  if (leader.last == 0) {
    finish_search(state, SearchVerdict::kGoodEndFails, "the good end shows the symptom too", leader.mass);
  } else if (leader.first > state.commits) {
    finish_search(state, SearchVerdict::kNotReproduced, "the bad end does no worse than the good end",
                  leader.mass);
  } else if (leader.first == leader.last) {
    set_suspects(state, leader);
    finish_search(state, SearchVerdict::kCulprit, "confirmed against its parent", leader.mass);
  } else {
    set_suspects(state, leader);
    finish_search(state, SearchVerdict::kRange, "the commits that would tell these apart are untestable",
                  leader.mass);
  }
}

}  // namespace

void conclude_search(const BisectProblem& problem, BisectState& state) {
  state.leader = heaviest_group(state);
  state.doubt = (1 - state.leader.mass) / (1 - problem.confidence);
  set_suspects(state, shortest_stretch(state, problem.confidence));
  if (check_ends(problem, state)) {
    const bool blames = state.leader.last > 0 && state.leader.first <= state.commits;
    state.convinced = state.leader.mass >=
                      (blames ? problem.confidence : std::min(problem.confidence, kConfidenceToBlameNobody));
    state.unconfirmed = launches_owed(problem, state);
    if (state.convinced && state.unconfirmed.empty()) name_leader(state);
  }
  if (!state.status.finished && state.launches_allowed == 0) {
    finish_search(state, SearchVerdict::kInconclusive, "the launch budget is spent", state.status.confidence);
  }
}

}  // namespace evalbisect
