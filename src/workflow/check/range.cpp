#include "workflow/check/range.h"

#include <fmt/format.h>

#include "base/pattern.h"

namespace evalbisect {
namespace {

std::string target_branch() {
  const std::string github = env_value("GITHUB_BASE_REF");
  return github.empty() ? env_value("BUILDKITE_PULL_REQUEST_BASE_BRANCH") : github;
}

// GitHub checks out the result of merging a pull request, whose first parent is its target.
bool is_merge_checkout(const std::string& head) {
  return env_value("GITHUB_REF").starts_with("refs/pull/") && env_value("GITHUB_REF").ends_with("/merge") &&
         env_value("GITHUB_SHA") == head;
}

}  // namespace

std::string find_merge_base(const Repository& repo, const std::string& head, const std::string& base) {
  if (base.empty() && is_merge_checkout(head)) {
    if (const Strings parents = repo.parents(head); !parents.empty()) return parents[0];
    throw InputError({repo.dir()}, fmt::format("lacks the commit that the pull request is merged into; give "
                                               "actions/checkout `fetch-depth: 2`, or run: {}",
                                               repo.fetch_command({"--depth=2", "origin", head})));
  }
  const std::string branch = base.empty() ? target_branch() : base;
  // What the user names is taken as it stands. A CI agent's own branch may be stale.
  const Strings names = !base.empty() ? Strings{base, "origin/" + base}
                        : !branch.empty()
                            ? Strings{"origin/" + branch, branch}
                            : Strings{"origin/HEAD", "origin/main", "origin/master", "main", "master"};
  const auto name =
      std::ranges::find_if(names, [&](const std::string& one) { return repo.find(one).has_value(); });
  if (name == names.end() && branch.empty())
    throw InputError({repo.dir()}, "has no branch main or master; pass --base");
  const auto found = name == names.end() ? std::nullopt : repo.merge_base(*repo.find(*name), head);
  if (found) return *found;
  if (name != names.end() && !repo.is_shallow())
    throw InputError({repo.dir()}, fmt::format("{} and {:.10} have no commit in common", *name, head));
  std::string remote = branch.empty() ? *name : branch;
  if (remote.starts_with("origin/")) remote.erase(0, std::string_view("origin/").size());
  Strings fetch{"origin",
                is_commit_hash(remote) ? remote : fmt::format("+{0}:refs/remotes/origin/{0}", remote)};
  if (repo.is_shallow()) fetch.insert(fetch.begin(), "--unshallow");
  throw InputError({repo.dir()},
                   fmt::format("lacks {} {}; check the name, or run: {}",
                               name == names.end() ? "the revision" : "the commit where this branch left",
                               remote, repo.fetch_command(fetch)));
}

bool is_affected(const Experiment& cell, const Strings& changed) {
  const Strings watched = cell.recipe.text.values()["watch"];
  if (std::ranges::any_of(cell.sources, [&](const Source& source) {
        return std::ranges::count(changed, source.pin_file) > 0;
      }))
    return true;
  return watched.empty() || std::ranges::any_of(watched, [&](std::string glob) {
           if (glob.starts_with("./")) glob.erase(0, 2);
           if (glob.ends_with('/')) glob.pop_back();
           return std::ranges::any_of(changed, [&](const std::string& path) {
             // A submodule's files are not listed.
             return glob_matches(glob, path) || glob_matches(glob + "/**", path) ||
                    glob.starts_with(path + "/");
           });
         });
}

}  // namespace evalbisect
