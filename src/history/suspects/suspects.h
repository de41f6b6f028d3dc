#pragma once

#include <string>
#include <vector>

#include "base/git.h"
#include "base/json.h"
#include "model/findings/grouping.h"
#include "model/json_text.h"

namespace evalbisect {

// What is known about a failure. Any of it may be empty.
struct SuspectHints {
  Strings watch;  // Globs of paths that matter.
  std::string model;
  Strings flags;  // Arguments of the server, with their values.
  Strings env;    // Names of variables.
  std::string test, configuration;
  Strings files;  // Those in the traceback, under any root.
};

// The hints in a recipe as Run::recipe holds it.
SuspectHints hints_from_recipe(const JsonText& recipe);

// All of `commits`, likeliest first and otherwise in the order given. No score is 0: a rank orders a search
// and rules nothing out. Changed lines are read for up to 200 commits, and changed paths for up to 5,000.
std::vector<Suspect> rank_suspects(const Repository& repository, const Strings& commits,
                                   const SuspectHints& hints);

}  // namespace evalbisect
