#pragma once

#include <map>
#include <stdexcept>

#include "workflow/narrow/criteria.h"
#include "workflow/narrow/narrow.h"

namespace evalbisect {

// The search cannot go on: its budget is spent, it was interrupted, or the machine keeps failing.
class NarrowingStopped : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Turns sets of changes into experiments, and asks the session for their runs.
class SetRunner {
 public:
  // Throws InputError if the recipes do not differ, or if either cannot be launched.
  SetRunner(const NarrowOptions& options, const RecipeEditor& editor, Session& session);

  const ChangeList& changes() const { return changes_; }
  ChangeSet bad_end() const { return options_.fix ? ChangeSet() : all_; }
  ChangeSet good_end() const { return options_.fix ? all_ : ChangeSet(); }

  const Experiment& cell_of(const ChangeSet& applied);  // Pinned. Throws InputError.

  // Why the set is not worth a launch. Empty if it is.
  std::string objection(const ChangeSet& applied);

  // The set's next verdict. Throws NarrowingStopped.
  Run next_run(const ChangeSet& applied, const NarrowCriteria& criteria,
               const std::string& other_commit = "");

 private:
  const NarrowOptions& options_;
  Session& session_;
  ChangeList changes_;
  ChangeSet all_;
  std::map<ChangeSet, Experiment> cells_;
  std::map<std::pair<ChangeSet, std::string>, size_t> used_;
};

}  // namespace evalbisect
