// Narrows 32 differences to every possible set of one, two and three causes, and prints the launches taken,
// both ends and the confirmation included. Usage: narrow_simulation

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <string_view>

#include "search/narrow.h"
#include "support/simulated_engine.h"

namespace evalbisect::simulated {
namespace {

constexpr std::size_t kChanges = 32;

struct Fault {
  ChangeSet answer;
  std::function<SetReading(const ChangeSet&)> launch;
  bool fix = false;
};

Fault needing(const ChangeSet& causes) {
  return {causes, [causes](const ChangeSet& applied) {
            return std::ranges::includes(applied, causes) ? SetReading::kFails : SetReading::kPasses;
          }};
}

std::vector<Fault> all_faults(std::size_t causes) {
  std::vector<Fault> faults;
  std::vector<bool> chosen(kChanges);
  std::fill_n(chosen.begin(), causes, true);
  do {
    ChangeSet set;
    for (std::size_t change = 0; change < kChanges; ++change) {
      if (chosen[change]) set.push_back(change);
    }
    faults.push_back(needing(set));
  } while (std::prev_permutation(chosen.begin(), chosen.end()));
  return faults;
}

// One cause, and one change that the engine refuses unless another comes with it.
Fault with_dependency(Random& random) {
  const std::vector<std::size_t> order = random.order(kChanges);
  return {{order[0]}, [order](const ChangeSet& applied) {
            const auto has = [&](std::size_t change) { return std::ranges::binary_search(applied, change); };
            if (has(order[1]) && !has(order[2])) return SetReading::kOtherFailure;
            return has(order[0]) ? SetReading::kFails : SetReading::kPasses;
          }};
}

Fault with_wrong_verdicts(Random& random) {
  const Fault fault = needing({random.below(kChanges)});
  return {fault.answer, [fault, &random](const ChangeSet& applied) {
            const bool fails = fault.launch(applied) == SetReading::kFails;
            return fails != random.chance(0.01) ? SetReading::kFails : SetReading::kPasses;
          }};
}

auto intermittent(std::size_t causes, double rate, bool fix = false) {
  return [causes, rate, fix](Random& random) {
    ChangeSet set = random.order(kChanges);
    set.resize(causes);
    std::ranges::sort(set);
    return Fault{set,
                 [set, rate, fix, &random](const ChangeSet& applied) {
                   return std::ranges::includes(applied, set) != fix && random.chance(rate)
                              ? SetReading::kFails
                              : SetReading::kPasses;
                 },
                 fix};
  };
}

std::vector<Fault> sampled(const std::function<Fault(Random&)>& make, Random& random) {
  std::vector<Fault> faults;
  std::generate_n(std::back_inserter(faults), 2000, [&] { return make(random); });
  return faults;
}

void report(std::string_view name, const std::vector<Fault>& faults) {
  double launches = 0;
  double right = 0;
  double innocent = 0;
  std::size_t most = 0;
  for (const Fault& fault : faults) {
    std::vector<NarrowObservation> seen;
    NarrowStep step;
    while ((step = next_narrow_step({.changes = kChanges, .find_fix = fault.fix}, seen)).probe) {
      seen.push_back({*step.probe, fault.launch(*step.probe)});
    }
    launches += static_cast<double>(seen.size());
    most = std::max(most, seen.size());
    right += step.verdict == SearchVerdict::kCulprit && step.changes == fault.answer ? 1 : 0;
    innocent +=
        step.verdict == SearchVerdict::kCulprit && !std::ranges::includes(fault.answer, step.changes) ? 1 : 0;
  }
  const auto cases = static_cast<double>(faults.size());
  fmt::print("| {} | {} | {:.1f} | {} | {:.1f} | {:.1f} |\n", name, cases, launches / cases, most,
             100 * right / cases, 100 * innocent / cases);
}

}  // namespace
}  // namespace evalbisect::simulated

int main() {
  using namespace evalbisect::simulated;
  Random random(1);
  fmt::print(
      "| fault | cases | mean launches | most | % right | % with an innocent change "
      "|\n|---|---|---|---|---|---|\n");
  report("one cause", all_faults(1));
  report("two causes together", all_faults(2));
  report("three causes together", all_faults(3));
  report("one cause; another change is refused without a third", sampled(with_dependency, random));
  report("one cause; 1% of verdicts are wrong", sampled(with_wrong_verdicts, random));
  report("one cause, in 70% of the launches", sampled(intermittent(1, 0.7), random));
  report("two causes, in 70% of the launches", sampled(intermittent(2, 0.7), random));
  report("one cause, in half of the launches", sampled(intermittent(1, 0.5), random));
  report("one change mends a fault in 70% of the launches", sampled(intermittent(1, 0.7, true), random));
}
