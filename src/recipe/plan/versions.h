#pragma once

#include <optional>
#include <set>
#include <string>

#include "recipe/plan/plan.h"

namespace evalbisect {

// The release in a tag, a requirement or an image's name: "0.5.16" for v0.5.16rc1, sglang==0.5.16 and
// lmsysorg/sglang:v0.5.16-rocm720. Empty if there is none.
std::string release_in(const std::string& text);

// What a condition under `versions` is tested against.
struct VersionFacts {
  std::string release;  // Empty if it is unknown.
  std::function<bool(const std::string&)>
      descends;  // Whether the commit is that revision or a later one. Null with no repository.
};

// A condition is terms joined by commas, all of which must hold: a comparison such as ">=1.0", "since REV" or
// "before REV". Nothing if the facts do not decide it. Throws InputError for bad syntax.
std::optional<bool> version_matches(const std::string& condition, const VersionFacts& facts,
                                    const Position& where);

// The conditions under the `versions` of a recipe and its model that hold for what is being tested. Adds an
// obstacle for each that cannot be decided.
std::set<std::string> choose_versions(const Experiment& experiment, const Variables& variables,
                                      Strings& obstacles);

}  // namespace evalbisect
