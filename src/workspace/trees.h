#pragma once

#include <functional>
#include <stop_token>
#include <string>

#include "base/files.h"

namespace evalbisect {

// What a tree is known to hold.
struct TreeState {
  std::string ready;  // The commit and build that it is ready to run; empty while it is being changed.
  std::string build;  // The saved build that its outputs derive from.
};

// One of a repository's trees. There are only as many as have been needed at once.
struct Tree {
  fs::path folder;
  TreeState state;
  Fd lock;
  bool shared = false;  // Someone else is running what was asked for from it, so it must not be changed.

  std::string name() const { return folder.filename(); }
  fs::path dir() const { return folder / "src"; }

  // Ends whatever a killed owner left writing here, and returns once any file written from now on is newer
  // than every output, however coarse the file system's clock.
  void begin_changes();

  // Records the state, and lets others who want the same run from this tree too.
  void publish(const std::stop_token& stop);
};

// A tree that is running `wanted` already, else the free one that `merit` rates highest, else a new one.
Tree claim_tree(const fs::path& home, const std::string& wanted, const std::function<int(const Tree&)>& merit,
                const std::stop_token& stop);

}  // namespace evalbisect
