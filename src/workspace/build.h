#pragma once

#include <stop_token>
#include <string>
#include <vector>

#include "workspace/workspace.h"
#include "workspace/worktree.h"

namespace evalbisect {

// What decides a build's outputs.
struct BuildIdentity {
  std::string script;  // A hash of the command, its variables and the patch.
  std::string key;     // A hash of that and the inputs: equal keys have interchangeable outputs.
};

BuildIdentity identify_build(const BuildSpec& spec, const std::string& patch, const std::string& commit,
                             const std::vector<TreeEntry>& entries);

// Whether a tool that only compares times, as make does, could miss the step between two commits: an input is
// gone, or a makefile has changed.
bool outdates_silently(const BuildSpec& spec, const std::vector<TreeEntry>& before,
                       const std::vector<TreeEntry>& after);

// Runs the script in `tree`, under a supervisor; `borrowed` is as Worktree gives it. Throws BuildFailed and
// Interrupted.
void run_build(const BuildSpec& spec, const fs::path& tree, const Strings& borrowed,
               const std::string& commit, const fs::path& log, const std::stop_token& stop);

}  // namespace evalbisect
