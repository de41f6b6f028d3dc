#pragma once

#include "base/text.h"
#include "model/experiment.h"

// `git bisect run` takes every exit code from 1 to 127 but 125 for a bad commit.
namespace evalbisect {

// Whether git may be reading this program's exit code. `words` are its arguments, which may not parse. A
// container or a scheduler hides the processes above, so a bisection under way in the current folder or in
// --repo is enough.
bool may_be_under_git_bisect(const Strings& words);

// Throws InputError if `git bisect run` started this, and the launch would not be of the commit that git asks
// about: every step would then get the same answer.
void require_bisected_commit(const Pins& pins, bool commit_given);

}  // namespace evalbisect
