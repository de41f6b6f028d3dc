#pragma once

#include <set>
#include <string>

#include "base/files.h"

// A build's outputs are whatever lies in its tree besides git's own paths. Copies keep their times, which is
// what make and ninja go by.
namespace evalbisect {

struct OutputSummary {
  size_t files = 0;
  bool name_the_tree = false;   // One holds the tree's path, as an RPATH does, so they work nowhere else.
  bool track_commands = false;  // CMake or ninja made them, and will notice a new flag or a removed source.
};

// Copies the outputs of `tree` into the new folder `copy`. Files that are unchanged since the copy `earlier`
// become hard links to those.
OutputSummary save_outputs(const fs::path& tree, const std::set<std::string>& own_paths, const fs::path& copy,
                           const fs::path& earlier);

// Makes the outputs of `tree` exactly those in `copy`; none if that is empty.
void restore_outputs(const fs::path& tree, const std::set<std::string>& own_paths, const fs::path& copy);

}  // namespace evalbisect
