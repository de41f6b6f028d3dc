#pragma once

#include "model/findings/check.h"
#include "trial/session.h"

namespace evalbisect {

struct CheckOptions {
  std::vector<Experiment> cells;  // At the head, which their pins name.
  std::string merge_base;
  bool edits_recipes = false;  // The merge base then runs with part of the change.
  bool quick = false;          // Stop early where the fingerprint is the base's.
  double deadline = HUGE_VAL;
  bool fresh = false;
  size_t cells_elsewhere = 0;  // As for a nightly.
};

// Judges each cell's head against its merge base, which is launched only where the store cannot stand in for
// it. Throws InputError before anything is launched.
CheckResult run_check(const CheckOptions& options, Launcher& launcher, const Store& store);

}  // namespace evalbisect
