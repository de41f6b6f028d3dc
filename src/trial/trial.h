#pragma once

#include <functional>
#include <string>
#include <vector>

#include "store/store.h"
#include "trial/cell.h"
#include "trial/evaluation.h"
#include "trial/source.h"
#include "trial/stack.h"

namespace evalbisect {

// One cell to be scored, which makes one run.
struct Evaluation {
  Cell cell;
  Reference reference;
  StopRule stop_when;
};

// One launch.
struct Trial {
  std::vector<Evaluation> evaluations;  // Their recipes have the same launch_key().
  Target target;
  std::string origin;
  bool quiet = false;                           // Says nothing but warnings and the status line.
  std::function<void(const Run&)> on_started;   // Its folder exists, and nothing has been launched for it.
  std::function<void(const Run&)> on_finished;  // It is on disk.
  std::function<bool()> may_continue;           // Asked between evaluations.
  std::function<void(const Checkout*)> on_prepared;  // Any build is done. Null if it needs no checkout.
  std::function<void()> on_serving;                  // The stack is up, and nothing has been asked.
  Json search;                                       // For Run::search.
  // The last run has its verdict, and whatever is left of the stack is still up.
  std::function<void(const Stack&, const Run&)> before_teardown;
};

// Throws InputError for anything that would stop this cell's launch, at no cost in GPU time. Prints warnings.
void check_launchable(const Cell& cell, const Target& target);

// Builds, launches, waits, evaluates, judges, tears down and records. Every ending is a stored run, an
// interrupt included; only bad input throws, and before anything is launched. Safe to call from several
// threads.
//
// The runs are those of the evaluations, in order. If the stack breaks down during one of them, the later
// ones have no run: they need a launch of their own.
std::vector<Run> run_trial(const Trial& trial, const Store& store);

// An evaluation of a server that is already up.
struct RemoteEvaluation {
  std::string url, name;
  EvalSettings eval;
  GateRules gate;
  double stall = kDefaultStallSeconds;
  Target target;  // Only to record the base.
};

Run evaluate_remote(const RemoteEvaluation& remote, const std::vector<Run>& baseline_runs,
                    const Store& store);

}  // namespace evalbisect
