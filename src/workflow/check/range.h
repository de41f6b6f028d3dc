#pragma once

#include "base/git.h"
#include "model/experiment.h"

namespace evalbisect {

// Where `head` left the branch that it is to be merged into: `base`, else the one that CI names, else the
// main one. Throws InputError, saying what to fetch.
std::string find_merge_base(const Repository& repo, const std::string& head, const std::string& base);

// Whether a change to these files could matter to a cell: it touches a `watch` path, or the cell has none.
bool is_affected(const Experiment& cell, const Strings& changed);

}  // namespace evalbisect
