#pragma once

#include "trial/launcher.h"
#include "workflow/bisect/line.h"

// The lines that a search follows into the engine's dependencies. Each throws InputError or
// std::runtime_error if it cannot be laid.
namespace evalbisect {

struct Move {
  std::string name;       // Of a source or package, or the path of a submodule.
  std::string good, bad;  // An empty `bad` is what the cell has.
};

// The dependencies that the engine's commit at `bad` chooses otherwise than at `good`.
std::vector<Move> moved_pins(const Experiment& cell, const Repository& engine, const SearchPoint& good,
                             const SearchPoint& bad, const Launcher& launcher);

// A dependency's commits, or a package's releases, with all else as at `held`.
SearchLine dependency_line(const Move& move, const Experiment& cell, const SearchPoint& held,
                           Launcher& launcher, bool fix);

// The commits between two releases of a package.
SearchLine release_commits(const Move& move, const Experiment& cell, const SearchPoint& held, bool fix);

// One package after another goes from its version in the good image to that in the bad one, on `held`'s
// image.
SearchLine package_line(const std::vector<Move>& packages, const SearchPoint& held);

// Two lines as one, in the order in which their commits were made.
SearchLine paired_line(const SearchLine& one, const SearchLine& other, const Repository* engine);

}  // namespace evalbisect
