#pragma once

#include "workspace/workspace.h"

namespace evalbisect {

// What a build command puts outside its tree, as `pip install .` does. There is one such place, so a checkout
// that relies on it holds it, and no copy of the tree can bring it back.
class Installation {
 public:
  // Waits for whoever holds it, if the command installs elsewhere or may yet be found to.
  Installation(const fs::path& root, const BuildSpec& spec, const std::stop_token& stop);

  static bool is_needed(const fs::path& root, const BuildSpec& spec);
  bool is_needed() const { return is_needed(root_, spec_); }

  // Whether this process was the last to build, and built that.
  bool holds(const std::string& identity) const;

  // Calls `build`, which says whether it left anything in its tree, and learns where the command installs.
  void install(const std::string& identity, const std::function<bool()>& build);

  Fd release() { return is_needed() ? std::move(lock_) : Fd(); }

 private:
  fs::path root_;
  const BuildSpec& spec_;
  Fd lock_;
};

}  // namespace evalbisect
