// Bisects simulated histories of 256 commits with the product's search and with git bisect, and prints a
// Markdown table of mean launches, mean questions and verdicts.
// Usage: bisect_simulation [TRIALS [SEED [PART OF A SCENARIO'S NAME]]]

#include <fmt/format.h>

#include <cstdint>
#include <string>

#include "search/bisect.h"
#include "search/simulated_history.h"

namespace evalbisect::simulated {
namespace {

constexpr std::size_t kCommits = 256;

struct Trial {
  BisectProblem problem{.commits = kCommits};
  History history;
  SearchScript script;
};

struct Scenario {
  std::string name;
  std::function<void(Trial&, Random&)> arrange;
  bool with_git = false;
};

// Nine passing jobs on three bases and nine failing on seven later ones, with four suspects between.
void add_ci_history(Trial& trial, Random& random) {
  trial.history.culprit = 125 + random.below(4);
  for (const std::size_t base : {116U, 120U, 124U})
    trial.problem.history.insert(trial.problem.history.end(), 3, {base, false});
  for (const std::size_t base : {128U, 128U, 128U, 130U, 132U, 134U, 136U, 138U, 140U}) {
    trial.problem.history.push_back({base, true});
  }
}

void add_stored_runs(Trial& trial, Random& random) {
  const std::size_t questions = trial.history.questions.chances.size();
  for (int run = 0; run < 4; ++run) {
    trial.script.stored.push_back(
        trial.history.launch(0, ProbeStopper(questions), random.order(questions), random));
    trial.script.stored.back().stored = true;
  }
}

// `own` and `other`: how far the culprit and another commit move the fingerprint.
auto fingerprinted(double own, double other) {
  return [own, other](Trial& trial, Random& random) {
    trial.history.drop = 0.02;
    trial.history.moves[trial.history.culprit] = own;
    trial.history.moves[1 + (trial.history.culprit + random.below(kCommits - 1)) % kCommits] = other;
  };
}

auto dropping(double drop, double rate = 1) {
  return [drop, rate](Trial& trial, Random&) {
    trial.history.drop = drop;
    trial.history.rate = rate;
  };
}

auto with_questions(Questions questions, double drop, double tau = 0.006) {
  return [questions = std::move(questions), drop, tau](Trial& trial, Random&) {
    trial.history.questions = questions;
    trial.history.drop = drop;
    trial.history.tau = tau;
    if (drop == 0) trial.history.culprit = kCommits + 1;
  };
}

std::vector<Scenario> main_scenarios() {
  return {
      {"steady collapse", dropping(0.9), true},
      {"collapse, with CI history", add_ci_history},
      {"5-point drop", dropping(0.05), true},
      {"3-point drop", dropping(0.03), true},
      {"2-point drop", dropping(0.02), true},
      {"collapse in half of the launches", dropping(0.9, 0.5), true},
      {"no fault", with_questions(usual_questions(), 0), true},
      {"2 points, fingerprint moved by the culprit", fingerprinted(3, 0)},
      {"2 points, fingerprint moved more by a harmless commit", fingerprinted(3, 9)},
      {"2 points, fingerprint moved only by a harmless commit", fingerprinted(0, 9)},
  };
}

std::vector<Scenario> variants() {
  const Questions coin_tosses(std::vector(200, 0.4));
  return {
      {"collapse after 80 answers", [](Trial& trial, Random&) { trial.history.onset = 80; }},
      {"collapse, 4 probes at once", [](Trial& trial, Random&) { trial.script.options.slots = 4; }},
      {"collapse, confidence 0.9", [](Trial& trial, Random&) { trial.problem.confidence = 0.9; }},
      {"collapse, 2% of all launches collapse", [](Trial& trial, Random&) { trial.history.flukes = 0.02; }},
      {"collapse, 10% of commits unbuildable",
       [](Trial& trial, Random& random) {
         for (std::size_t commit = 1; commit < kCommits; ++commit) {
           if (random.chance(0.1)) trial.history.unbuildable.insert(commit);
         }
       }},
      {"collapse in a fifth of the launches", dropping(0.9, 0.2)},
      {"start-up failure", [](Trial& trial, Random&) { trial.history.failure = Symptom::startup_failure; }},
      {"3 points, four stored runs",
       [](Trial& trial, Random& random) {
         trial.history.drop = 0.03;
         add_stored_runs(trial, random);
       }},
      {"3 points in half of the launches", dropping(0.03, 0.5)},
      {"3 points, noisy questions", with_questions(noisy_questions(), 0.03)},
      {"3 points, launch noise 0.012", with_questions(usual_questions(), 0.03, 0.012)},
      {"no fault, fingerprint moved by a harmless commit",
       [](Trial& trial, Random&) {
         trial.history.moves[trial.history.culprit] = 9;
         trial.history.culprit = kCommits + 1;
       }},
      {"no fault, launch noise 0.012", with_questions(usual_questions(), 0, 0.012)},
      {"no fault, a third of all launches collapse",
       [](Trial& trial, Random&) {
         trial.history.culprit = kCommits + 1;
         trial.history.flukes = 1.0 / 3;
       }},
      {"20 points, 50 repeatable questions", with_questions(fixed_questions(46, 50), 0.2, 0)},
      {"20 points, 200 questions each right 40% of the time", with_questions(coin_tosses, 0.2)},
      {"no fault, 200 questions each right 40% of the time", with_questions(coin_tosses, 0)},
  };
}

struct Totals {
  double launches = 0;
  double questions = 0;
  double rounds = 0;
  double right = 0;
  double blamed_wrongly = 0;

  std::string cell(double trials) const {
    return fmt::format("{:.2f} / {:.0f} / {:.1f}", launches / trials, questions / trials,
                       100 * right / trials);
  }
};

void run_product(const Trial& trial, Random& random, Totals& totals) {
  const SearchRun run = bisect(trial.problem, trial.history, random, trial.script);
  const BisectStatus& status = run.status;
  const std::size_t culprit = trial.history.culprit;
  const bool blamed = status.verdict == SearchVerdict::kCulprit || status.verdict == SearchVerdict::kRange;
  const bool found = blamed && status.first <= culprit && culprit <= status.last;
  const bool cleared = culprit > kCommits && !blamed && status.verdict != SearchVerdict::kInconclusive;
  totals.launches += static_cast<double>(status.launches);
  totals.questions += static_cast<double>(status.questions);
  totals.rounds += static_cast<double>(run.rounds);
  totals.right += found || cleared ? 1 : 0;
  totals.blamed_wrongly += blamed && !found ? 1 : 0;
}

// git bisect is told the best threshold, and checks neither end. With retries it takes the majority of three
// full runs, or for an intermittent fault up to nine runs until one fails.
void run_git(const History& history, bool retries, Random& random, Totals& totals) {
  const std::size_t questions = history.questions.chances.size();
  const std::vector<std::size_t> order = random.order(questions);
  const double threshold = history.questions.accuracy - (history.drop > 0 ? history.drop : 0.03) / 2;
  const int failures_needed = retries && history.rate == 1 ? 2 : 1;
  const int passes_needed = !retries ? 1 : (history.rate == 1 ? 2 : 9);
  std::size_t good = 0;
  std::size_t bad = kCommits;
  while (bad - good > 1) {
    const std::size_t commit = (good + bad) / 2;
    int failures = 0;
    int passes = 0;
    while (failures < failures_needed && passes < passes_needed) {
      const BisectObservation seen = history.launch(commit, ProbeStopper(questions), order, random);
      ++(share_right(seen.answers) < threshold ? failures : passes);
      ++totals.launches;
      totals.questions += static_cast<double>(questions);
    }
    (failures == failures_needed ? bad : good) = commit;
  }
  totals.right += bad == history.culprit ? 1 : 0;
}

void simulate(const Scenario& scenario, int trials, std::uint64_t seed) {
  Totals product;
  Totals git;
  Totals git_retrying;
  for (int index = 0; index < trials; ++index) {
    Random random((seed << 32) + index);
    Trial trial;
    trial.history.culprit = 1 + random.below(kCommits);
    scenario.arrange(trial, random);
    run_product(trial, random, product);
    if (!scenario.with_git) continue;
    run_git(trial.history, false, random, git);
    run_git(trial.history, true, random, git_retrying);
  }
  fmt::print("| {} | {} | {:.1f} | {:.2f} | {} | {} |\n", scenario.name, product.cell(trials),
             100 * product.blamed_wrongly / trials, product.rounds / trials,
             scenario.with_git ? git.cell(trials) : "", scenario.with_git ? git_retrying.cell(trials) : "");
  std::fflush(stdout);
}

void print_table(const std::vector<Scenario>& scenarios, int trials, std::uint64_t seed,
                 const std::string& filter) {
  fmt::print("\nMean launches / mean questions / % right, over {} trials.\n\n", trials);
  fmt::print("| fault | evalbisect | % wrongly blamed | rounds | git bisect | with retries |\n");
  fmt::print("|---|---|---|---|---|---|\n");
  for (const Scenario& scenario : scenarios) {
    if (scenario.name.find(filter) != std::string::npos) simulate(scenario, trials, seed);
  }
}

}  // namespace
}  // namespace evalbisect::simulated

int main(int argc, char** argv) {
  using namespace evalbisect::simulated;
  const int trials = argc > 1 ? std::stoi(argv[1]) : 1000;
  const std::uint64_t seed = argc > 2 ? std::stoull(argv[2]) : 1;
  const std::string filter = argc > 3 ? argv[3] : "";
  print_table(main_scenarios(), trials, seed, filter);
  print_table(variants(), (trials + 3) / 4, seed, filter);
}
