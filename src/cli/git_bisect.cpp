#include "cli/git_bisect.h"

#include <fmt/format.h>

#include "base/git.h"
#include "base/pattern.h"
#include "runner/supervision/process_table.h"

namespace evalbisect {
namespace {

// Its command line, or nothing.
std::string git_bisect_above() {
  static const Pattern command(
      R"(^(?:\S*sh )?\S*git(?: (?:-\S+ (?:\S+ )?)*|-)bisect(?:--helper)? (?:run|--bisect-run) )");
  for (std::string& line : ancestor_commands()) {
    if (command.found_in(line)) return std::move(line);
  }
  return "";
}

bool is_being_bisected(const fs::path& dir) {
  const auto repo = try_repository(dir);
  return repo && repo->is_bisecting();
}

}  // namespace

bool may_be_under_git_bisect(const Strings& words) {
  for (size_t i = 0; i < words.size(); ++i) {
    if (words[i] == "--git-bisect") return true;
    if (words[i].starts_with("--repo=") && is_being_bisected(words[i].substr(7))) return true;
    if (i > 0 && words[i - 1] == "--repo" && is_being_bisected(words[i])) return true;
  }
  return !git_bisect_above().empty() || is_being_bisected(".");
}

void require_bisected_commit(const Pins& pins, bool commit_given) {
  const std::string git = git_bisect_above();
  // A script may choose another commit on purpose, for a baseline.
  const bool by_script = commit_given && !contains(git, "evalbisect run ");
  if (git.empty() || by_script || !is_being_bisected(pins.repo)) return;
  const Repository repo(pins.repo);
  const std::string asked = repo.find("BISECT_HEAD").value_or(repo.resolve("HEAD"));
  const std::string launched = repo.resolve(pins.commit.empty() ? "HEAD" : pins.commit);
  if (launched == asked) return;
  throw InputError(fmt::format(
      "git bisect asks about {:.10}, but this would launch {:.10} at every step; pass --commit {}", asked,
      launched, repo.find("BISECT_HEAD") ? "BISECT_HEAD" : "HEAD"));
}

}  // namespace evalbisect
