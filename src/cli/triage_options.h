#pragma once

#include <string>

#include "cli/arguments.h"
#include "model/findings/triage.h"
#include "workflow/nightly.h"

namespace evalbisect {

// `nightly --bisect` and its options.
struct TriageArguments {
  bool wanted = false;
  std::string budget, test;

  void declare(Arguments& arguments);    // --bisect, --bisect-budget and --test.
  void check(const Store& store) const;  // Throws InputError, before the nightly has cost anything.

  // Triages the nightly's failures and writes a report for each. Without --bisect it does nothing.
  std::vector<Triage> run(const NightlyOptions& nightly, const NightlyResult& result, Launcher& launcher,
                          const Store& store) const;
};

}  // namespace evalbisect
