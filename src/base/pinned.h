#pragma once

#include "base/git.h"

// Reading which revision of a dependency a repository asks for.
namespace evalbisect {

// The first group of a pattern in a file of a commit, or in the lines that a patch adds to it. Nothing if it
// is not there.
std::optional<std::string> read_pin(const Repository& repo, const std::string& commit,
                                    const std::string& patch, const std::string& file,
                                    const std::string& pattern);

// The commit that a pin means: a hash, a tag with or without its "v", or a branch.
std::optional<std::string> commit_of_pin(const Repository& repo, const std::string& pin);

// The files that a diff changes.
Strings patched_paths(const std::string& patch);

}  // namespace evalbisect
