// Runs the product's nightly on fleets of simulated cells, night after night, and prints Markdown tables of
// false alarms and of what is caught. Usage: fleet_simulation [FLEETS [SEED [healthy|young|drops|slides]]]
//
// Only the engine and the disk are simulated, and nothing is configured. It takes about eight minutes on one
// core. A night is red if any cell fails, and has no verdict if none fails but one is inconclusive. A fleet's
// nights share their baselines, so a rate rests on fewer independent trials than it has nights: 16 fleets of
// 40 cells. The second night is the weakest, since each cell then has only one earlier run.

#include <fmt/format.h>

#include <cstdio>

#include "support/simulated_fleet.h"
#include "workflow/nightly.h"

namespace evalbisect::simulated {
namespace {

constexpr size_t kCells = 40;
constexpr int kNights = 60;

struct World {
  std::string name;
  std::vector<FakeFleet::Cell> cells;
  double shared = 0;
  double effort = 1;  // Scales the number of fleets.
};

std::vector<FakeFleet::Cell> alike(double tau, size_t count = kCells) { return {count, {.tau = tau}}; }

class Average {
 public:
  void add(double value) {
    sum_ += value;
    ++count_;
  }
  double value() const { return sum_ / count_; }
  double percent() const { return 100 * value(); }
  int count() const { return count_; }

 private:
  double sum_ = 0;
  int count_ = 0;
};

double share_of(const NightlyResult& night, Outcome outcome, size_t cells = SIZE_MAX) {
  const auto runs = std::span(night.runs).first(std::min(cells, night.runs.size()));
  return static_cast<double>(std::ranges::count(runs, outcome, &Run::outcome)) /
         static_cast<double>(runs.size());
}

void print_healthy(const World& world, int fleets, int nights, Random& random) {
  Average red, undecided, launches, bias;
  for (int made = 0; made < fleets * world.effort; ++made) {
    FakeFleet fleet(world.cells, random);
    fleet.shared = world.shared;
    NightlyResult night = fleet.night();
    for (int number = 2; number <= nights; ++number) {
      night = fleet.night();
      const bool alarm = share_of(night, Outcome::kAccuracyRegression) > 0;
      red.add(alarm ? 1 : 0);
      undecided.add(!alarm && share_of(night, Outcome::kInconclusive) > 0 ? 1 : 0);
      launches.add(night.launches / static_cast<double>(world.cells.size()));
    }
    for (const Run& run : night.runs) bias.add(*run.gate.baseline_accuracy - fleet.questions.accuracy);
  }
  fmt::print("| {} | {} | {:.2f} | {:.1f} | {:.2f} | {:+.2f} |\n", world.name, red.count(), red.percent(),
             undecided.percent(), launches.value(), bias.percent());
  std::fflush(stdout);
}

void healthy(const std::vector<World>& worlds, int fleets, int nights, Random& random) {
  fmt::print(
      "\nHealthy, from night 2 to night {}.\n\n| fleet | nights | red, % | no verdict, % | launches a cell | "
      "baseline's bias, points |\n|---|---|---|---|---|---|\n",
      nights);
  for (const World& world : worlds) print_healthy(world, fleets, nights, random);
}

// The first cell is the worst placed, since no other has yet shown any noise when it is first judged.
void struck_on_second_night(int fleets, Random& random) {
  fmt::print(
      "\nOne of 40 cells at 0.006, struck on its second night.\n\n| points | nights | fails, % | no verdict, "
      "% |\n|---|---|---|---|\n");
  for (const double drop : {0.03, 0.05}) {
    Average fails, undecided;
    for (int made = 0; made < fleets; ++made) {
      FakeFleet fleet(alike(0.006), random);
      fleet.night();
      fleet.cells[0].drop = drop;
      const NightlyResult night = fleet.night();
      fails.add(share_of(night, Outcome::kAccuracyRegression, 1));
      undecided.add(share_of(night, Outcome::kInconclusive, 1));
    }
    fmt::print("| {:.0f} | {} | {:.0f} | {:.0f} |\n", 100 * drop, fleets, fails.percent(),
               undecided.percent());
  }
}

// Leaves each cell exactly so many launches, though nights with a relaunch have made more.
void record_runs(FakeFleet& fleet, int runs) {
  for (int night = 0; night < runs; ++night) fleet.night();
  std::map<std::string, int> seen;
  std::erase_if(fleet.history, [&](const Run& run) { return ++seen[run.name] > runs; });
}

// Strikes each group of cells in turn, as a shard of a night that is then forgotten.
double percent_caught(FakeFleet& fleet, double drop, size_t struck) {
  Average caught;
  const size_t known = fleet.history.size();
  for (FakeFleet::Cell& cell : fleet.cells) cell.drop = drop;
  for (size_t first = 0; first < fleet.cells.size(); first += struck) {
    caught.add(share_of(fleet.night(first, struck), Outcome::kAccuracyRegression));
    fleet.history.resize(known);
  }
  return caught.percent();
}

void drops(int fleets, Random& random) {
  constexpr std::array<std::pair<double, size_t>, 5> kDrops{
      {{0.03, 1}, {0.05, 1}, {0.02, 1}, {0.02, 10}, {0.02, 40}}};
  fmt::print(
      "\n% of struck cells that fail.\n\n| noise | earlier runs | cells | 3 points | 5 points | 2 points | 2 "
      "points in 10 "
      "cells | 2 points in all | launches when healthy |\n|---|---|---|---|---|---|---|---|---|\n");
  for (const auto& [tau, runs, effort] :
       {std::tuple(0.006, 5, 1.5), {0.006, 20, 0.25}, {0.012, 5, 0.25}, {0.012, 20, 0.25}}) {
    std::array<Average, kDrops.size()> caught;
    Average launches;
    for (int made = 0; made < fleets * effort; ++made) {
      FakeFleet fleet(alike(tau), random);
      record_runs(fleet, runs);
      const size_t known = fleet.history.size();
      launches.add(fleet.night().launches / static_cast<double>(kCells));
      fleet.history.resize(known);
      for (size_t kind = 0; kind < kDrops.size(); ++kind)
        caught[kind].add(percent_caught(fleet, kDrops[kind].first, kDrops[kind].second));
    }
    fmt::print("| {} | {} | {} |", tau, runs, caught[0].count() * kCells);
    for (const Average& share : caught) fmt::print(" {:.1f} |", share.value());
    fmt::print(" {:.2f} |\n", launches.value());
    std::fflush(stdout);
  }
}

// A new cell joins a fleet with five runs each. Gives the points that it has lost on its first red night.
double lost_until_red(FakeFleet& fleet, double per_night, int healthy_nights) {
  const size_t known = fleet.history.size();
  FakeFleet::Cell& cell = fleet.cells.back();
  for (int night = 1;; ++night) {
    cell.drop = per_night * std::max(0, night - healthy_nights);
    if (is_fault(fleet.night(kCells - 1).runs[0].outcome)) break;
  }
  fleet.history.resize(known);
  return 100 * cell.drop;
}

void slides(int trials, Random& random) {
  fmt::print(
      "\nPoints lost on the first red night, median / 95th percentile.\n\n| points a night | from the cell's "
      "second "
      "night | after 20 healthy nights |\n|---|---|---|\n");
  FakeFleet fleet(alike(0.006, kCells - 1), random);
  record_runs(fleet, 5);
  fleet.cells.emplace_back();
  for (const double per_night : {0.001, 0.003, 0.01}) {
    fmt::print("| {:.1f} |", 100 * per_night);
    for (const int healthy_nights : {1, 20}) {
      std::vector<double> lost(trials);
      for (double& points : lost) points = lost_until_red(fleet, per_night, healthy_nights);
      std::ranges::sort(lost);
      fmt::print(" {:.1f} / {:.1f} |", lost[lost.size() / 2], lost[lost.size() * 95 / 100]);
    }
    fmt::print("\n");
  }
}

void simulate(int fleets, Random random, const std::string& part) {
  std::vector<FakeFleet::Cell> mixed = alike(0.006);
  for (size_t index = 0; index < kCells; index += 4) mixed[index].tau = 0.012;
  const World quiet{"40 cells at 0.006", alike(0.006)};
  const World noisy{"40 cells at 0.012", alike(0.012)};
  if (part == "healthy") {
    healthy({quiet,
             noisy,
             {"30 at 0.006 and 10 at 0.012", mixed, 0, 0.25},
             {"40 at 0.006, half of it common to a night", alike(0.006), 0.5, 0.25},
             {"1 cell at 0.006", alike(0.006, 1), 0, 4},
             {"1 cell at 0.012", alike(0.012, 1), 0, 4}},
            fleets, kNights, random);
  }
  if (part == "young") {
    healthy({quiet, noisy}, 20 * fleets, 2, random);
    struck_on_second_night(4 * fleets, random);
  }
  if (part == "drops") drops(fleets, random);
  if (part == "slides") slides(2 * fleets, random);
}

}  // namespace
}  // namespace evalbisect::simulated

int main(int argc, char** argv) {
  const evalbisect::simulated::Random random(argc > 2 ? std::stoull(argv[2]) : 1);
  for (const char* part : {"healthy", "young", "drops", "slides"}) {
    if (argc <= 3 || std::string_view(part) == argv[3])
      evalbisect::simulated::simulate(argc > 1 ? std::stoi(argv[1]) : 16, random, part);
  }
}
