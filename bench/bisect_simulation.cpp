// Bisects simulated histories of 256 commits with the product's search and with git bisect, and prints a
// Markdown table of mean launches, mean questions and verdicts.
// Usage: bisect_simulation [TRIALS [SEED [PART OF A SCENARIO'S NAME]]]
// Tune on seeds from 100 up; the manual reports seed 1. 500 trials take 25 minutes on one core.
// A search can be neither right nor blame anyone: it runs out of its 150 launches, or misses the fault.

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
  std::size_t confirming = 0;  // Launches before the search.
  std::size_t steps_back = 0;  // Commits before the good end that a second search may take in.

  // Whether the answer is right. By default: the culprit alone, or with no fault a verdict that blames
  // nobody.
  std::function<bool(const BisectStatus&)> is_right;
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
        trial.history.launch({0}, ProbeStopper(questions), random.order(questions), random));
    trial.script.stored.back().stored = true;
  }
}

// Five green nights and a red one, which its gate cut short. Triage then launches the bad end until the fault
// comes back, at most three times, and those launches count.
void start_from_nightly(Trial& trial, Random& random) {
  const std::size_t questions = trial.history.questions.chances.size();
  History certain = trial.history;
  certain.rate = 1;
  certain.flukes = 0;
  const BisectProbe red{.commit = kCommits, .machine = trial.history.sick_machine};
  trial.script.stored.push_back(certain.launch(red, ProbeStopper(certain.drop > 0.5 ? 16 : questions),
                                               random.order(questions), random));
  certain.culprit = kCommits + 1;
  certain.sick_machine.reset();
  for (int night = 0; night < 5; ++night)
    trial.script.stored.push_back(
        certain.launch({0}, ProbeStopper(questions), random.order(questions), random));
  for (bool again = false; !again && trial.confirming < 3; ++trial.confirming) {
    const BisectObservation& seen = trial.script.stored.emplace_back(
        trial.history.launch({kCommits}, ProbeStopper(trial.history.drop > 0.5 ? 16 : questions),
                             random.order(questions), random));
    again =
        seen.failure || share_right(seen.answers) < trial.history.questions.accuracy - trial.history.drop / 2;
  }
  for (BisectObservation& night : trial.script.stored) night.stored = true;
}

auto nightly(double drop, double rate = 1) {
  return [drop, rate](Trial& trial, Random& random) {
    trial.history.drop = drop;
    trial.history.rate = rate;
    start_from_nightly(trial, random);
  };
}

void use_four_machines(Trial& trial) {
  trial.problem.machines = trial.script.options.slots = 4;
  trial.script.options.machines = {0, 1, 2, 3};
}

// Distinct commits, oldest first.
std::vector<std::size_t> draw_commits(std::size_t count, Random& random) {
  std::vector<std::size_t> commits = random.order(kCommits);
  commits.resize(count);
  for (std::size_t& commit : commits) ++commit;
  std::ranges::sort(commits);
  return commits;
}

bool names(const BisectStatus& status, std::size_t commit) {
  return std::ranges::any_of(
      status.causes, [&](const BisectCause& cause) { return cause.first <= commit && commit <= cause.last; });
}

auto broken_again(bool by_revert) {
  return [by_revert](Trial& trial, Random& random) {
    const std::vector<std::size_t> at = draw_commits(3, random);
    trial.history.others = {{at[0], 0.9, at[1], by_revert}};
    trial.history.culprit = at[2];
  };
}

auto two_drops(double first, double second) {
  return [first, second](Trial& trial, Random& random) {
    const std::vector<std::size_t> at = draw_commits(2, random);
    trial.history.others = {{at[0], first}};
    trial.history.culprit = at[1];
    trial.history.drop = second;
    trial.is_right = [at](const BisectStatus& status) {
      return names(status, at[0]) && names(status, at[1]);
    };
  };
}

auto sliding(double drop) {
  return [drop](Trial& trial, Random&) {
    trial.history.culprit = kCommits + 1;
    trial.history.slide = drop / kCommits;
    trial.is_right = [drop](const BisectStatus& status) {
      return status.verdict == SearchVerdict::kGradual &&
             std::abs(status.total_drop - drop) < 0.02 + 0.2 * drop;
    };
  };
}

auto sick_machine(bool from_nightly, std::size_t slots) {
  return [from_nightly, slots](Trial& trial, Random& random) {
    use_four_machines(trial);
    trial.script.options.slots = slots;
    trial.history.culprit = kCommits + 1;
    trial.history.sick_machine = from_nightly ? random.below(4) : 0;
    if (from_nightly) start_from_nightly(trial, random);
    trial.is_right = [sick = trial.history.sick_machine](const BisectStatus& status) {
      return status.causes.empty() && status.sick_machine == sick;
    };
  };
}

std::vector<Scenario> worlds() {
  return {
      {"red nightly: steady collapse", nightly(0.9)},
      {"red nightly: collapse in half of the launches", nightly(0.9, 0.5)},
      {"red nightly: collapse in a fifth of the launches", nightly(0.9, 0.2)},
      {"red nightly: collapse in 4 launches of 5", nightly(0.9, 0.8)},
      {"red nightly: 3-point drop", nightly(0.03)},
      {"red nightly: 4 machines",
       [](Trial& trial, Random& random) {
         use_four_machines(trial);
         start_from_nightly(trial, random);
       }},
      {"red nightly: half of the launches, and the green nights were luck",
       [](Trial& trial, Random& random) {
         trial.history.rate = 0.5;
         start_from_nightly(trial, random);
         trial.script.stored.erase(trial.script.stored.begin() + 2, trial.script.stored.begin() + 6);
         trial.history.culprit = 0;
         trial.steps_back = 1 + random.below(kCommits);
       }},
      {"a library that the build fetches broke; the good end is cached",
       [](Trial& trial, Random& random) {
         trial.problem.builds = true;
         trial.history.stale_until = std::exchange(trial.history.culprit, 0);
         start_from_nightly(trial, random);
         trial.is_right = [](const BisectStatus& status) {
           return status.verdict == SearchVerdict::kGoodEndFails && status.caches_misled_at;
         };
       }},
      {"the build's inputs omit the culprit's file",
       [](Trial& trial, Random& random) {
         trial.problem.builds = true;
         trial.history.stale_until = trial.history.culprit + 1 + random.below(12);
       }},
      {"the build installs elsewhere, unnoticed: a reused one runs the last that was built",
       [](Trial& trial, Random&) {
         trial.problem.builds = true;
         trial.script.launch = [built = std::set<std::size_t>(),
                                last = BisectProbe()](const BisectProbe& probe) mutable {
           if (probe.clean || built.insert(probe.commit / 4).second) last = probe;
           return last;
         };
       }},
      {"steady collapse, with builds", [](Trial& trial, Random&) { trial.problem.builds = true; }},
      {"half of the launches, with builds",
       [](Trial& trial, Random&) {
         trial.problem.builds = true;
         trial.history.rate = 0.5;
       }},
      {"steady collapse, and the revert conflicts",
       [](Trial& trial, Random&) { trial.history.reverts_apply = false; }},
      {"half of the launches, and the revert conflicts",
       [](Trial& trial, Random&) {
         trial.history.reverts_apply = false;
         trial.history.rate = 0.5;
       }},
      {"broken, reverted, broken again", broken_again(true)},
      {"broken, mended elsewhere, broken again", broken_again(false)},
      {"two drops: 16 and 16 points", two_drops(0.16, 0.16)},
      {"two drops: 3 and 3 points", two_drops(0.03, 0.03)},
      {"two drops: 20 points and a collapse", two_drops(0.2, 0.9)},
      {"two drops: 50 points and a collapse", two_drops(0.5, 0.9)},
      {"two drops: two collapses", two_drops(0.9, 0.9)},
      {"a slide of 6 points", sliding(0.06)},
      {"a slide of 20 points", sliding(0.2)},
      {"collapse, and a fifth of all launches collapse",
       [](Trial& trial, Random&) { trial.history.flukes = 0.2; }},
      {"start-up failure, and a fifth of all launches fail alike",
       [](Trial& trial, Random&) {
         trial.history.flukes = 0.2;
         trial.history.failure = Symptom::startup_failure;
       }},
      {"collapse, and a fifth of all launches crash",
       [](Trial& trial, Random& random) {
         trial.script.tamper = [&random](BisectObservation& seen) {
           if (random.chance(0.2)) seen.failure = Symptom::startup_failure, seen.answers.clear();
         };
       }},
      {"no fault, one of 4 machines is sick", sick_machine(false, 4)},
      {"no fault, one of 4 machines is sick; from its red nightly, one probe at a time",
       sick_machine(true, 1)},
      {"collapse, and one of 4 machines is sick",
       [](Trial& trial, Random& random) {
         use_four_machines(trial);
         trial.history.sick_machine = random.below(4);
       }},
  };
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
      {"collapse, 4 machines", [](Trial& trial, Random&) { use_four_machines(trial); }},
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
  double blamed = 0, confidence = 0, provisional_after = 0;

  std::string cell(double trials) const {
    return fmt::format("{:.2f} / {:.0f} / {:.1f}", launches / trials, questions / trials,
                       100 * right / trials);
  }
};

void run_product(Trial trial, Random& random, Totals& totals) {
  SearchRun run = bisect(trial.problem, trial.history, random, trial.script);
  if (trial.steps_back > 0 && run.status.verdict == SearchVerdict::kGoodEndFails) {
    // As the workflow does: the good end becomes the bad end of a range as long again.
    totals.launches += static_cast<double>(run.status.launches);
    totals.questions += static_cast<double>(run.status.questions);
    totals.rounds += static_cast<double>(run.rounds);
    trial.history.culprit = trial.steps_back;
    trial.problem.launch_budget -= run.status.launches;
    run = bisect(trial.problem, trial.history, random);
  }
  const BisectStatus& status = run.status;
  const History& history = trial.history;
  const auto is_guilty = [&](const BisectCause& cause) {
    const auto holds = [&](std::size_t commit) { return cause.first <= commit && commit <= cause.last; };
    return holds(history.culprit) || std::ranges::any_of(history.others, [&](const History::Break& other) {
             return holds(other.commit) && other.mended > kCommits;
           });
  };
  const bool blamed = !status.causes.empty();
  const bool wrongly = !std::ranges::all_of(status.causes, is_guilty);
  const bool cleared = history.culprit > kCommits && !blamed && status.verdict < SearchVerdict::kInconclusive;
  totals.launches += static_cast<double>(status.launches + trial.confirming);
  totals.questions += static_cast<double>(status.questions);
  totals.rounds += static_cast<double>(run.rounds);
  totals.right += !wrongly && (trial.is_right ? trial.is_right(status) : blamed || cleared) ? 1 : 0;
  totals.blamed_wrongly += wrongly ? 1 : 0;
  totals.blamed += blamed ? 1 : 0;
  totals.confidence += blamed ? status.confidence : 0;
  totals.provisional_after += static_cast<double>(run.provisional_after);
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
      const BisectObservation seen = history.launch({commit}, ProbeStopper(questions), order, random);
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
  const std::string stated = product.blamed < trials / 20.0
                                 ? ""
                                 : fmt::format("{:.1f} / {:.1f}", 100 * product.confidence / product.blamed,
                                               100 - 100 * product.blamed_wrongly / product.blamed);
  fmt::print("| {} | {} | {:.1f} | {} | {:.2f} | {:.1f} | {} | {} |\n", scenario.name, product.cell(trials),
             100 * product.blamed_wrongly / trials, stated, product.rounds / trials,
             product.provisional_after / trials, scenario.with_git ? git.cell(trials) : "",
             scenario.with_git ? git_retrying.cell(trials) : "");
  std::fflush(stdout);
}

void print_table(const std::vector<Scenario>& scenarios, int trials, std::uint64_t seed,
                 const std::string& filter) {
  fmt::print("\nMean launches / mean questions / % right, over {} trials.\n\n", trials);
  fmt::print(
      "| fault | evalbisect | % wrongly blamed | confidence stated / earned | rounds | provisional after | "
      "git bisect | with retries |\n");
  fmt::print("|---|---|---|---|---|---|---|---|\n");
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
  print_table(worlds(), trials, seed, filter);
  print_table(variants(), (trials + 3) / 4, seed, filter);
}
