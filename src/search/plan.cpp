#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "search/state.h"

namespace evalbisect {
namespace {

// By commit: the chance that it can be tested, over its cost. Broken builds come in runs, so the chance falls
// near a commit that was untestable.
std::vector<double> value_for_money(const BisectState& state, std::span<const double> costs) {
  std::vector<double> values(state.commits + 1);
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
    const double score = values[commit] * std::min(below / share, (1 - below) / (1 - share));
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
    values[*commit] = 0;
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

std::vector<std::size_t> search_cuts(const BisectState& state, std::size_t slots,
                                     const std::vector<double>& values) {
  std::vector<double> gains = state.posterior.information(state.evidence.forecast);
  // A launch that shows the symptom also speaks against a rarer fault anywhere before it, which the verdict
  // has to rule out in the end. So while the fault looks steady, it pays to aim a little late.
  const double tilt = state.posterior.rates()[0] * (1 - state.leader.mass);
  double bad = 0;
  for (std::size_t commit = 0; commit < gains.size(); ++commit) {
    bad += state.posterior.commits()[commit];
    gains[commit] = (gains[commit] + 1e-12) * (1 + tilt * bad) * values[commit];
  }
  const auto best = static_cast<std::size_t>(std::ranges::max_element(gains) - gains.begin());
  const SuspectGroup& leader = state.leader;
  if (leader.mass <= 0.5 && slots > 1) {
    std::vector<std::size_t> cuts = even_cuts(state, 0, state.commits + 1, slots, values);
    if (!cuts.empty()) return cuts;
  }

  // Launches that the verdict will need anyway come first, unless they would teach little.
  std::vector<std::size_t> cuts;
  for (const std::size_t commit : state.unconfirmed) {
    if (state.convinced || (leader.mass > 0.5 && gains[commit] >= gains[best] / 2)) cuts.push_back(commit);
  }
  std::ranges::sort(cuts, std::greater{}, [&](std::size_t commit) { return gains[commit]; });
  if (state.convinced) return cuts;
  if (cuts.empty()) cuts.push_back(best);
  const std::array neighbours{leader.first - std::min<std::size_t>(leader.first, 1),
                              std::min(leader.last, state.commits)};
  while (cuts.size() < slots) cuts.push_back(neighbours[cuts.back() == neighbours[0] ? 1 : 0]);
  return cuts;
}

}  // namespace

std::vector<BisectProbe> plan_probes(const BisectState& state, std::size_t slots,
                                     std::span<const double> costs) {
  slots = std::min(slots, state.launches_allowed);
  if (state.status.finished || slots == 0) return {};
  // Until both ends are in, nothing says how long another probe should run, or whether it should.
  if (state.required) return {*state.required};

  const std::vector<double> values = value_for_money(state, costs);
  std::vector<BisectProbe> probes;
  for (const std::size_t commit : fingerprint_cuts(state, slots, values)) {
    probes.push_back({commit, 0, ProbePurpose::fingerprint});
  }
  if (!probes.empty()) return probes;
  for (const std::size_t commit : search_cuts(state, slots, values)) {
    const bool confirms =
        state.leader.mass > 0.5 && commit + 1 >= state.leader.first && commit <= state.leader.last;
    probes.push_back(
        {commit, state.evidence.questions, confirms ? ProbePurpose::confirm : ProbePurpose::search});
  }
  probes.resize(std::min(probes.size(), slots));
  return probes;
}

std::vector<std::size_t> plan_builds(const BisectState& state, const BisectProbe& probe, std::size_t count) {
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
  return commits;
}

}  // namespace evalbisect
