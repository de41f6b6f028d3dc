#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <set>

#include "search/proof.h"
#include "search/state.h"

namespace evalbisect {
namespace {

// By commit: the chance that it can be tested, over its cost. Broken builds come in runs, so the chance falls
// near a commit that was untestable.
std::vector<double> value_for_money(const BisectState& state, std::span<const double> costs) {
  std::vector<double> values(state.commits + 1, 1);
  std::size_t older = 0;
  for (std::size_t newer = 0; newer <= state.commits; ++newer) {
    if (newer < state.commits && !state.records[newer].tried()) continue;
    const double from = state.records[older].testable() ? 0 : 1;
    const double to = state.records[newer].testable() ? 0 : 1;
    for (std::size_t commit = older + 1; commit < newer; ++commit) {
      const double risk =
          std::lerp(from, to, static_cast<double>(commit - older) / static_cast<double>(newer - older));
      values[commit] = 1 - 0.8 * std::pow(risk, 4);
    }
    values[newer] = 1 - to;
    older = newer;
  }
  for (std::size_t commit = 0; commit < costs.size(); ++commit) values[commit] /= costs[commit];
  return values;
}

// The best commit in first..last - 1 at which to cut off `share` of the mass of first..last.
std::optional<std::size_t> cut_at(const BisectState& state, std::size_t first, std::size_t last, double share,
                                  std::span<const double> values) {
  const std::vector<double>& mass = state.posterior.commits();
  const double total = std::accumulate(&mass[first], &mass[last] + 1, 0.0);
  std::optional<std::size_t> best;
  double best_score = 0;
  double below = 0;
  for (std::size_t commit = first; commit < last; ++commit) {
    below += mass[commit] / total;
    // Squared, so that cheap builds do not draw all the cuts of a round to one place.
    const double score = values[commit] * std::pow(std::min(below / share, (1 - below) / (1 - share)), 2);
    if (score > best_score) {
      best = commit;
      best_score = score;
    }
  }
  return best;
}

std::vector<std::size_t> even_cuts(const BisectState& state, std::size_t first, std::size_t last,
                                   std::size_t count, std::vector<double> values) {
  std::vector<std::size_t> cuts;
  for (std::size_t cut = 1; cut <= count; ++cut) {
    const double share = static_cast<double>(cut) / static_cast<double>(count + 1);
    const auto commit = cut_at(state, first, last, share, values);
    if (!commit) break;
    cuts.push_back(*commit);
    std::fill_n(values.begin(), *commit + 1, 0);
  }
  return cuts;
}

// Fingerprints alone narrow a stretch that is likely to hold the culprit. Accuracy has to choose among
// several such stretches, and needs no help with a large drop, which shows in a few answers.
std::vector<std::size_t> fingerprint_cuts(const BisectState& state, std::size_t count,
                                          const std::vector<double>& values) {
  constexpr double kLargeDrop = 0.3;
  if (state.moved.empty() || state.status.drop >= kLargeDrop) return {};
  const std::vector<double>& mass = state.posterior.commits();
  const auto mass_of = [&](const MovedStretch& stretch) {
    return std::accumulate(&mass[stretch.first], &mass[stretch.last] + 1, 0.0);
  };
  double all = 0;
  for (const MovedStretch& stretch : state.moved) all += mass_of(stretch);
  const MovedStretch likeliest = std::ranges::max(state.moved, {}, mass_of);
  if (mass_of(likeliest) < std::max(0.25, 0.8 * all)) return {};
  // The last cut falls on the suspect or its parent, which need a score anyway.
  if (likeliest.last - likeliest.first < 2) return {};
  std::vector<double> untried = values;
  for (std::size_t commit = likeliest.first; commit < likeliest.last; ++commit) {
    if (state.records[commit].tried()) untried[commit] = 0;
  }
  return even_cuts(state, likeliest.first, likeliest.last, count, untried);
}

std::vector<double> launch_gains(const BisectState& state, const std::vector<double>& values) {
  std::vector<double> gains = state.posterior.information(state.evidence.forecast);
  // A launch that shows the symptom also speaks against a rarer fault anywhere before it, which the verdict
  // has to rule out in the end. So while the fault looks steady, it pays to aim a little late.
  const double tilt = 1.5 * state.steady * (1 - state.leader.mass);
  double bad = 0;
  for (std::size_t commit = 0; commit < gains.size(); ++commit) {
    bad += state.posterior.commits()[commit];
    gains[commit] = (gains[commit] + 1e-12) * (1 + tilt * bad) * values[commit];
  }
  return gains;
}

// The probes under way, and further ones that each halve the likeliest stretch between them.
std::vector<std::size_t> cuts_beside(const BisectState& state, std::vector<std::size_t> cuts,
                                     std::size_t slots, const std::vector<double>& values) {
  const auto [good, bad] = state.plain_range();
  const std::vector<double>& mass = state.posterior.commits();
  while (cuts.size() < slots) {
    std::set<std::size_t> edges{good, bad};
    for (const std::size_t cut : cuts) edges.insert(std::clamp(cut, good, bad));
    std::optional<std::size_t> best;
    double most = 0;
    for (auto older = edges.begin(), newer = std::next(older); newer != edges.end(); older = newer++) {
      const double inside = std::accumulate(&mass[*older + 1], &mass[*newer] + 1, 0.0);
      const auto cut = inside > most ? cut_at(state, *older + 1, *newer, 0.5, values) : std::nullopt;
      if (cut) std::tie(best, most) = std::tie(cut, inside);
    }
    if (!best) break;
    cuts.push_back(*best);
  }
  return cuts;
}

// Side by side, for a fault that looks steady. The round that will find the culprit is built clean, so that
// it is half of the proof.
std::vector<BisectProbe> steady_round(const BisectState& state, std::size_t slots,
                                      const std::vector<std::size_t>& running,
                                      const std::vector<double>& values) {
  const auto [good, bad] = state.plain_range();
  const bool last_round = bad - good <= slots + 1;
  std::vector<std::size_t> cuts;
  for (std::size_t commit = good + 1; last_round && commit < bad; ++commit) {
    if (state.records[commit].testable()) cuts.push_back(commit);
  }
  if (!last_round)
    cuts = running.empty() ? even_cuts(state, good + 1, bad, slots, values)
                           : cuts_beside(state, running, slots, values);
  if (last_round && !cuts.empty()) cuts.insert(cuts.end(), {good, bad});
  std::vector<BisectProbe> probes;
  probes.reserve(cuts.size());
  for (const std::size_t commit : cuts)
    probes.push_back({commit, state.evidence.questions, ProbePurpose::search, last_round});
  return probes;
}

std::vector<BisectProbe> search_probes(const BisectState& state, std::size_t slots,
                                       const std::vector<std::size_t>& running,
                                       const std::vector<std::size_t>& machines,
                                       const std::vector<double>& values) {
  const SuspectGroup& leader = state.leader;
  std::vector<BisectProbe> probes;
  if (slots > 1 && state.steady > 0.5 && !state.convinced && state.blames())
    probes = steady_round(state, slots, running, values);
  if (!probes.empty()) return probes;
  if (slots > 1 && leader.mass <= 0.5) {
    for (const std::size_t commit : even_cuts(state, 0, state.commits + 1, slots, values))
      probes.push_back({commit, state.evidence.questions});
    if (!probes.empty()) return probes;
  }

  const std::vector<double> gains = launch_gains(state, values);
  const auto best = static_cast<std::size_t>(std::ranges::max_element(gains) - gains.begin());
  // Launches that the verdict will need anyway come first, unless they would teach little.
  for (const BisectProbe& probe : state.owed) {
    if (state.convinced || (leader.mass > 0.5 && gains[probe.commit] >= gains[best] / 2))
      probes.push_back(probe);
  }
  const auto [good, bad] = state.plain_range();
  if (probes.empty() && state.proof &&
      (state.convinced || bad - good == 1 || best + 1 == leader.first || best == leader.last))
    probes = plan_proof(state, machines);
  if (state.convinced) return probes;

  const auto at = [&](std::size_t commit) {
    if (state.proof && commit + 1 == leader.first)
      return probe_without_leader(state, state.records[commit].passed < 2);
    return BisectProbe{commit, state.evidence.questions, ProbePurpose::search,
                       state.proof && commit == leader.last};
  };
  if (probes.empty()) probes.push_back(at(best));
  const std::array neighbours{leader.first - std::min<std::size_t>(leader.first, 1),
                              std::min(leader.last, state.commits)};
  while (probes.size() < slots)
    probes.push_back(
        at(neighbours[probes.back().commit == neighbours[1] && probes.back().reverted.empty() ? 0 : 1]));
  return probes;
}

// Idle machines start on the good end and the first cuts while the bad end runs.
std::vector<BisectProbe> first_round(const BisectState& state, std::size_t slots,
                                     const std::vector<double>& values) {
  std::vector<BisectProbe> probes = state.required;
  if (slots == 1 || std::ranges::any_of(state.records, &CommitRecord::tried) ||
      probes[0].purpose != ProbePurpose::bad_end)
    return probes;
  probes.push_back({0, probes[0].questions, ProbePurpose::good_end});
  for (const std::size_t commit : even_cuts(state, 1, state.commits, slots - 2, values))
    probes.push_back({commit, probes[0].questions});
  return probes;
}

// Healthy machines only, if there are any. An end that keeps failing is tried on another; other probes stay.
std::vector<std::size_t> rank_machines(const BisectState& state, std::span<const std::size_t> free) {
  std::vector<std::size_t> machines(free.begin(), free.end());
  const auto is_sick = [&](std::size_t machine) {
    return machine < state.sickness.size() && state.sickness[machine] > 0.8;
  };
  if (!std::ranges::all_of(machines, is_sick)) std::erase_if(machines, is_sick);
  if (!state.last_machine) return machines;
  const bool move_on = !state.required.empty() && state.records[state.required[0].commit].tried();
  std::ranges::stable_partition(machines, [&](std::size_t machine) {
    return move_on ? machine > *state.last_machine : machine >= *state.last_machine;
  });
  return machines;
}

}  // namespace

std::vector<BisectProbe> plan_probes(const BisectState& state, std::size_t slots,
                                     const std::vector<std::size_t>& running,
                                     std::span<const std::size_t> free, std::span<const double> costs) {
  std::vector<std::size_t> machines = rank_machines(state, free);
  if (machines.size() < free.size()) slots = std::min(slots, machines.size());
  slots = std::min(slots, state.launches_allowed);
  if (state.status.finished || slots == 0) return {};

  const std::vector<double> values = value_for_money(state, costs);
  std::vector<BisectProbe> probes;
  if (!state.required.empty()) {
    probes = first_round(state, slots, values);
  } else {
    for (const std::size_t commit : fingerprint_cuts(state, slots, values))
      probes.push_back({commit, 0, ProbePurpose::fingerprint});
    if (probes.empty()) probes = search_probes(state, slots, running, machines, values);
  }
  probes.resize(std::min(probes.size(), slots));
  for (BisectProbe& probe : probes) {
    probe.clean |= state.only_clean;
    if (const auto taken = std::ranges::find(machines, probe.machine); taken != machines.end())
      machines.erase(taken);
  }
  for (auto machine = machines.begin(); BisectProbe & probe : probes) {
    if (!probe.machine && machine != machines.end()) probe.machine = *machine++;
  }
  return probes;
}

std::vector<BisectProbe> plan_builds(const BisectState& state, const BisectProbe& probe, std::size_t count) {
  if (state.proof)
    return {probe_without_leader(state, true),
            {.commit = state.leader.last, .clean = true},
            probe_without_leader(state, false)};
  struct Side {
    std::size_t first;
    std::size_t last;
  };
  const std::vector<double>& mass = state.posterior.commits();
  const auto mass_of = [&](const Side& side) {
    return std::accumulate(&mass[side.first], &mass[side.last] + 1, 0.0);
  };
  Side whole{1, state.commits};
  for (const MovedStretch& stretch : state.moved) {
    if (probe.purpose == ProbePurpose::fingerprint && stretch.first <= probe.commit &&
        probe.commit < stretch.last) {
      whole = {stretch.first, stretch.last};
    }
  }
  std::vector<Side> sides{whole};
  if (probe.commit >= whole.first && probe.commit < whole.last) {
    sides = {{whole.first, probe.commit}, {probe.commit + 1, whole.last}};
  }

  std::vector<std::size_t> commits;
  if (probe.commit != 0 && !state.records.front().tried() && count > 0) commits.push_back(0);
  const std::vector<double> values = value_for_money(state, {});
  while (commits.size() < count && !sides.empty()) {
    const auto heaviest = std::ranges::max_element(sides, {}, mass_of);
    const Side side = *heaviest;
    sides.erase(heaviest);
    if (mass_of(side) < 0.05 * mass_of(whole)) break;
    const auto cut = cut_at(state, side.first, side.last, 0.5, values);
    if (!cut) continue;
    if (!state.records[*cut].tried()) commits.push_back(*cut);
    sides.insert(sides.end(), {{side.first, *cut}, {*cut + 1, side.last}});
  }
  std::vector<BisectProbe> probes;
  probes.reserve(commits.size());
  for (const std::size_t commit : commits) probes.push_back({.commit = commit, .clean = state.only_clean});
  return probes;
}

}  // namespace evalbisect
