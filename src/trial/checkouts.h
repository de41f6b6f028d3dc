#pragma once

#include "model/run.h"
#include "workspace/workspace.h"

namespace evalbisect {

// The trees of one launch: the engine's, and one for each dependency that needs one.
struct Checkouts {
  std::map<std::string, Checkout> trees;  // By the dependency's name; the engine's is under "".

  const Checkout* engine() const { return trees.contains("") ? &trees.at("") : nullptr; }
  Environment folders() const;
  bool all(bool Checkout::* property) const;
};

// A dependency that the engine's build names is built before the engine, and any other after it, so that the
// engine's `pip install` cannot replace it. Throws as prepare_checkout() does.
Checkouts prepare_checkouts(const fs::path& workspace, const Experiment& experiment,
                            const std::stop_token& stop = {});

// Whether that would build nothing.
bool are_built(const fs::path& workspace, const Experiment& experiment);

// The releases of a package that the recipe's `packages.releases` lists, oldest first. Throws
// std::runtime_error.
Strings list_releases(const Experiment& experiment, const std::string& package);

}  // namespace evalbisect
