#pragma once

#include <string>

#include "runner/supervision/supervised.h"

// Brings a built tree to a host, at the path that it has here, since builds remember their paths.
namespace evalbisect {

// Whether the host sees this machine's files in `folder`.
bool shares_folder(Supervised& supervisor, const fs::path& folder);

// Does nothing if the host shares the tree or has a copy with this identity. Else sends one. Nobody can
// replace the copy while the supervisor lives. Throws std::runtime_error and Interrupted.
void deliver_tree(Supervised& supervisor, const fs::path& tree, const std::string& identity);

// On the host: a lock on the copy at `tree`, or none unless it is whole and has this identity.
Fd hold_copy(const fs::path& tree, const std::string& identity);

// The body of `evalbisect receive`: replaces the copy at `tree` by the tar archive on standard input. It
// refuses a folder that it did not make itself.
int receive_tree(const fs::path& tree, const std::string& identity);

}  // namespace evalbisect
