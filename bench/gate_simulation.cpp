// Judges simulated nightly runs with the product's gate and with fixed thresholds, and prints Markdown tables
// of how often each calls a regression. Usage: gate_simulation [TRIALS [SEED]]
//
// The other projects' rules are reimplemented as thresholds below the baseline's mean, and the product is not
// told the launch noise. It takes about a minute. Tune on seeds from 100 up; the manual reports seed 1.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <string>

#include "stats/gate.h"
#include "support/simulated_engine.h"

namespace evalbisect::simulated {
namespace {

constexpr double kCollapse = 0.9;
constexpr std::array kDrops{0.0, 0.02, 0.03, 0.05, kCollapse};
constexpr int kLaunchBudget = 5;
constexpr std::array kGates{"evalbisect, up to 5 launches",
                            "evalbisect, 1 launch",
                            "TensorRT-LLM's rule",
                            "vLLM's rule",
                            "floor 0.70",
                            "floor 0.89"};

struct Night {
  GateVerdict verdict = GateVerdict::pass;
  int launches = 1;
  std::size_t questions = 0;
};

Marks launch(const Questions& questions, double tau, double drop, Random& random) {
  const double shift = tau * random.normal();
  Marks marks(questions.chances.size());
  for (std::size_t question = 0; question < marks.size(); ++question) {
    marks[question] = random.chance(questions.chance(question, shift, drop));
  }
  return marks;
}

Night product_gate(const BaselineSummary& baseline, std::span<const Marks> launches, int budget,
                   Random& random) {
  const GateSettings settings{.launch_budget = budget};
  for (Night night;; ++night.launches) {
    BaselineGate gate(baseline, settings, night.launches - 1);
    for (const std::size_t question : random.order(baseline.questions())) {
      gate.add(question, *launches[night.launches - 1][question]);
      ++night.questions;
      if (gate.stopped()) return {GateVerdict::regression, night.launches, night.questions};
    }
    const RelaunchDecision decision = judge_launches(baseline, launches.first(night.launches), settings);
    night.verdict = decision.result.verdict;
    if (!decision.launch_again) return night;
  }
}

// In the order of kGates. All see the same first launch and the same reference accuracy.
std::array<Night, kGates.size()> judge(const BaselineSummary& baseline, std::span<const Marks> launches,
                                       Random& random) {
  const auto size = static_cast<double>(baseline.questions());
  const double score = summarise_runs(launches.first(1)).scores[0];
  const double reference = baseline_accuracy(baseline);
  const auto threshold = [&](double lowest) {
    return Night{score < lowest ? GateVerdict::regression : GateVerdict::pass, 1, baseline.questions()};
  };
  // TensorRT-LLM: an unpaired test at 5% with a standard deviation of 0.5 a question. vLLM: 8 points of
  // slack.
  return {product_gate(baseline, launches, kLaunchBudget, random),
          product_gate(baseline, launches, 1, random),
          threshold(reference - 1.645 * std::sqrt(2 * 0.25 / size)),
          threshold(reference - 0.08),
          threshold(0.70),
          threshold(0.89)};
}

template <typename Measure>
double mean_of(const std::vector<Night>& nights, Measure measure) {
  double sum = 0;
  for (const Night& night : nights) sum += measure(night);
  return sum / static_cast<double>(nights.size());
}

void print_row(const char* gate, std::map<double, std::vector<Night>>& nights) {
  const auto percent = [&](double drop, GateVerdict verdict) {
    return 100 * mean_of(nights[drop], [verdict](const Night& night) { return night.verdict == verdict; });
  };
  fmt::print("| {} | {:.2f} | {:.1f} | {:.2f} |", gate, percent(0, GateVerdict::regression),
             percent(0, GateVerdict::inconclusive),
             mean_of(nights[0], [](const Night& night) { return night.launches; }));
  for (const double drop : std::span(kDrops).subspan(1))
    fmt::print(" {:.1f} |", percent(drop, GateVerdict::regression));
  std::vector<Night>& collapses = nights[kCollapse];
  std::ranges::sort(collapses, {}, &Night::questions);
  fmt::print(" {} / {} |\n", collapses[collapses.size() / 2].questions,
             collapses[collapses.size() * 99 / 100].questions);
}

void simulate(std::size_t runs, double tau, int trials, Random& random) {
  const Questions questions = usual_questions();
  std::array<std::map<double, std::vector<Night>>, kGates.size()> nights;
  for (const double drop : kDrops) {
    for (int trial = 0; trial < (drop == 0 ? 4 * trials : trials); ++trial) {
      std::vector<Marks> before(runs);
      std::vector<Marks> after(kLaunchBudget);
      for (Marks& marks : before) marks = launch(questions, tau, 0, random);
      for (Marks& marks : after) marks = launch(questions, tau, drop, random);
      BaselineSummary baseline = summarise_runs(before);
      baseline.noise = learn_noise(
          scatter_of(baseline.scores, sampling_variance(disagreement(baseline), baseline.questions())));
      const auto judged = judge(baseline, after, random);
      for (std::size_t gate = 0; gate < kGates.size(); ++gate) nights[gate][drop].push_back(judged[gate]);
    }
  }
  fmt::print("\nBaseline runs: {}. True launch noise: {}.\n\n", runs, tau);
  fmt::print(
      "| gate | false alarms | healthy but inconclusive | launches when healthy | 2 points | 3 points "
      "| 5 points | collapse | its questions, median / 99th percentile "
      "|\n|---|---|---|---|---|---|---|---|---|\n");
  for (std::size_t gate = 0; gate < kGates.size(); ++gate) print_row(kGates[gate], nights[gate]);
}

}  // namespace
}  // namespace evalbisect::simulated

int main(int argc, char** argv) {
  const int trials = argc > 1 ? std::stoi(argv[1]) : 2000;
  evalbisect::simulated::Random random(argc > 2 ? std::stoull(argv[2]) : 1);
  fmt::print("Percentages of {} healthy nights, and of {} nights for each drop.\n", 4 * trials, trials);
  for (const double tau : {0.006, 0.0, 0.012}) {
    for (const std::size_t runs : {5U, 1U}) evalbisect::simulated::simulate(runs, tau, trials, random);
  }
}
