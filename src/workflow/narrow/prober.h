#pragma once

#include <map>
#include <stdexcept>

#include "workflow/bisect/ledger.h"
#include "workflow/narrow/criteria.h"
#include "workflow/narrow/differences.h"
#include "workflow/narrow/narrow.h"

namespace evalbisect {

// The search cannot go on: its budget is spent, it was interrupted, or the machine keeps failing.
class NarrowingStopped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Turns sets of changes into runs. The nth time that a set is asked for, it is given the nth run of that
// configuration, from the store if an earlier call or an equivalent set has made it. So a search resumes by
// simply starting again.
class NarrowProber {
 public:
  // Throws InputError if the recipes do not differ, or if either cannot be launched.
  NarrowProber(const NarrowOptions& options, const Store& store);

  const RecipeDifferences& differences() const { return differences_; }
  const Target& target() const { return target_; }
  const Ledger& ledger() const { return ledger_; }
  ChangeSet bad_end() const { return options_.fix ? ChangeSet() : all_changes(); }
  ChangeSet good_end() const { return options_.fix ? all_changes() : ChangeSet(); }

  Cell cell_of(const ChangeSet& applied) const;  // Throws InputError.

  // Why the set is not worth a launch. Empty if it is.
  std::string objection(const ChangeSet& applied) const;

  // Launches until the gate has decided, or has no more launches. Throws NarrowingStopped.
  Run next_run(const ChangeSet& applied, const NarrowCriteria& criteria,
               const std::string& other_commit = "");

 private:
  ChangeSet all_changes() const;
  std::string identity() const;
  Run stored_or_launched(const Trial& trial, size_t index);

  const NarrowOptions& options_;
  const Store& store_;
  Target target_;
  RecipeDifferences differences_;
  Ledger ledger_;
  std::map<std::pair<ChangeSet, std::string>, size_t> used_;
};

}  // namespace evalbisect
