#include "workspace/workspace.h"

#include "base/clock.h"
#include "base/hash.h"
#include "base/progress.h"
#include "workspace/build_cache.h"
#include "workspace/installation.h"
#include "workspace/locks.h"
#include "workspace/sweep.h"
#include "workspace/trees.h"

#include <ranges>

namespace evalbisect {
namespace {

std::vector<TreeEntry> entries_of(const SourceRepo& source, const std::string& commit,
                                  const BuildSpec& spec) {
  if (spec.command.empty()) return {};
  std::vector<TreeEntry> entries = source.entries(commit);
  for (TreeEntry& entry : entries) {
    if (const auto moved = spec.submodules.find(entry.path); moved != spec.submodules.end())
      entry.id = moved->second.commit + sha256(moved->second.patch);
  }
  return entries;
}

// The commit, and whatever its submodules have in place of what it records.
std::string code_of(const std::string& commit, const BuildSpec& spec) {
  std::string moves;
  for (const auto& [path, moved] : spec.submodules) moves += path + '\0' + moved.commit + moved.patch + '\0';
  return moves.empty() ? commit : commit + "+" + sha256(moves).substr(0, 16);
}

// One commit on its way into a tree.
struct Preparation {
  Preparation(const fs::path& root, const fs::path& repo, const std::string& revision, const BuildSpec& build)
      : spec(build),
        source(repo.empty() ? SourceRepo::blank(fs::absolute(root) / "blank.git") : SourceRepo::open(repo)),
        commit(source.resolve(repo.empty() ? "HEAD" : revision)),
        home(fs::weakly_canonical(fs::absolute(root)) / sha256(source.identity()).substr(0, 12)),
        patch(spec.patch),
        entries(entries_of(source, commit, spec)),
        identity(identify_build(spec, patch, code(), entries)) {}

  std::string code() const { return code_of(commit, spec); }
  std::string clean_of() const { return spec.fresh ? code() : ""; }

  const BuildSpec& spec;
  SourceRepo source;
  std::string commit;
  fs::path home;
  std::string patch;
  std::vector<TreeEntry> entries;
  BuildIdentity identity;
};

// Only the repositories that were used last keep their trees and builds.
Fd claim_home(const fs::path& home, size_t dependencies, const std::stop_token& stop) {
  constexpr size_t kRepositoriesKept = 3;
  fs::create_directories(home.parent_path());
  const Fd lock = wait_for_lock(home.parent_path() / "homes.lock", stop);
  fs::create_directories(home / "locks");
  touch(home / "locks");
  Fd in_use = try_shared_lock(home / "lock");
  std::vector<fs::path> homes = list_folder(home.parent_path());
  std::erase_if(homes, std::not_fn(is_workspace_home));
  std::ranges::sort(homes, std::greater(),
                    [](const fs::path& other) { return last_changed(other / "locks"); });
  for (const fs::path& old : homes | std::views::drop(kRepositoriesKept + dependencies)) {
    std::error_code tried_again_later;
    if (try_lock(old / "lock")) fs::remove_all(old, tried_again_later);
  }
  return in_use;
}

Tree choose_tree(const Preparation& job, const std::string& wanted, const std::stop_token& stop) {
  const BuildCache cache(job.home, stop);
  const auto merit = [&](const Tree& tree) {
    const auto base = cache.load(tree.state.build);
    return (cache.find(job.identity.key, tree.name(), job.clean_of()) ? 4 : 0) +
           (tree.state.ready == wanted ? 2 : 0) + (base && base->script == job.identity.script ? 1 : 0);
  };
  return claim_tree(job.home, wanted, merit, stop);
}

// The saved build to go on from, if it is safe to.
std::optional<SavedBuild> incremental_base(const Preparation& job, const BuildCache& cache,
                                           const Tree& tree) {
  auto base = cache.load(tree.state.build);
  if (job.spec.clean || job.spec.fresh || !base || base->script != job.identity.script) return std::nullopt;
  if (base->outputs.track_commands) return base;
  try {
    if (!outdates_silently(job.spec, job.source.entries(base->commit.substr(0, base->commit.find('+'))),
                           job.entries))
      return base;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // The repository has dropped that commit.
  }
  return std::nullopt;
}

// Leaves the commit in the tree with the outputs that it needs, and returns true; or else with those to build
// on.
bool reuse_build(const Preparation& job, Tree& tree, Worktree& worktree, bool may_reuse, Checkout& checkout,
                 const std::stop_token& stop) {
  const BuildCache cache(job.home, stop);
  auto saved = may_reuse ? cache.find(job.identity.key, tree.name(), job.clean_of()) : std::nullopt;
  const auto install = [&](const std::optional<SavedBuild>& build) {
    tree.state.build = build ? build->name : "";
    tree.begin_changes();  // The state must never name outputs that the files' times do not go with.
    cache.restore(build, tree.dir(), worktree);
    if (!job.patch.empty()) worktree.apply_patch(job.patch);
  };
  if (saved) {
    install(saved);
    checkout.clean = saved->is_clean_of(job.code());
    if (worktree.redo_changes(saved->changes)) return true;
    worktree.check_out(job.source, job.commit, job.spec.submodules);
  }
  install(incremental_base(job, cache, tree));
  return false;
}

// True if it left anything in the tree.
bool build_in_tree(const Preparation& job, Tree& tree, const Worktree& worktree, Checkout& checkout,
                   const std::stop_token& stop) {
  fs::create_directories(job.home / "logs");
  evict_oldest(job.home / "logs", 4 * builds_to_keep());
  checkout.build_log =
      job.home / "logs" / (job.commit.substr(0, 10) + "-" + job.identity.key.substr(0, 6) + ".log");
  const double start = now();
  run_build(job.spec, tree.dir(), worktree.borrowed(), job.commit, checkout.build_log, stop);
  checkout.build_seconds = now() - start;

  const BuildCache cache(job.home);
  const SavedBuild saved =
      cache.save(job.identity, job.code(), tree.dir(), worktree, cache.load(tree.state.build));
  tree.state.build = saved.name;
  checkout.clean = saved.is_clean_of(job.code());
  return saved.outputs.files > 0 || !saved.changes.empty();
}

}  // namespace

Checkout prepare_checkout(const fs::path& workspace_root, const fs::path& repo, const std::string& revision,
                          const BuildSpec& spec, const std::stop_token& stop) {
  const Preparation job(workspace_root, repo, revision, spec);
  const std::string wanted = job.code() + "-" + job.identity.key + (spec.fresh ? this_process() : "");
  Fd in_use = claim_home(job.home, spec.dependencies, stop);
  Installation installation(workspace_root, spec, stop);
  // Whoever needs the same outputs waits for them instead of building them too.
  const Fd builder =
      wait_for_lock(job.home / "locks" / sha256(job.identity.key + job.clean_of()).substr(0, 3), stop);
  Tree tree = choose_tree(job, wanted, stop);
  Checkout checkout{.dir = tree.dir(),
                    .commit = job.commit,
                    .identity = wanted,
                    .clean = spec.fresh || spec.command.empty()};
  if (!tree.shared) {
    tree.begin_changes();
    Worktree worktree(tree.dir());
    worktree.check_out(job.source, job.commit, job.spec.submodules);
    throw_if_stopped(stop);
    if (spec.command.empty()) {
      tree.state = {};
      restore_outputs(tree.dir(), worktree.own_paths(), {});
      if (!job.patch.empty()) worktree.apply_patch(job.patch);
    } else if (!reuse_build(job, tree, worktree, !installation.is_needed() || installation.holds(wanted),
                            checkout, stop)) {
      installation.install(wanted, [&] { return build_in_tree(job, tree, worktree, checkout, stop); });
    }
    tree.state.ready = wanted;
    tree.publish(stop);
  }
  // By commit and not only by build: a commit that needs no build can still change a JIT kernel's source.
  JitCache jit = claim_jit_cache(workspace_root, wanted);
  checkout.jit_cache_dir = jit.dir;
  checkout.jit_lock = std::move(jit.lock);
  checkout.builds_in_place = !installation.is_needed();
  checkout.installation_lock = installation.release();
  checkout.home_lock = std::move(in_use);
  checkout.tree_lock = std::move(tree.lock);
  return checkout;
}

bool is_built(const fs::path& workspace_root, const fs::path& repo, const std::string& revision,
              const BuildSpec& spec) {
  if (spec.command.empty()) return true;
  if (!fs::exists(workspace_root) || Installation::is_needed(workspace_root, spec)) return false;
  const Preparation job(workspace_root, repo, revision, spec);
  return fs::exists(job.home) && BuildCache(job.home).find(job.identity.key, "").has_value();
}

fs::path submodule_history(const fs::path& workspace_root, const fs::path& repo,
                           const std::string& parent_commit, const std::string& path,
                           const Strings& commits) {
  const fs::path clones = fs::absolute(workspace_root) / "submodules";
  fs::create_directories(clones);
  const Fd lock = wait_for_lock(clones / "lock");
  return SourceRepo::open(repo).submodule_history(parent_commit, path, commits, clones);
}

JitCache claim_jit_cache(const fs::path& workspace_root, const std::string& identity) {
  const fs::path caches = fs::absolute(workspace_root) / "jit";
  const fs::path folder = caches / sha256(identity).substr(0, 16);
  fs::create_directories(caches);
  const Fd lock = wait_for_lock(caches.string() + ".lock");
  fs::create_directories(folder / "cache");
  JitCache cache{folder / "cache", try_shared_lock(folder / "lock")};
  touch(folder);
  evict_oldest(caches, 2 * builds_to_keep(),
               [](const fs::path& other) { return !is_jit_cache(other) || !try_lock(other / "lock"); });
  return cache;
}

}  // namespace evalbisect
