#include "workspace/build_cache.h"

#include "base/hash.h"
#include "base/json.h"
#include "workspace/locks.h"

namespace evalbisect {

const std::string& this_process() {
  static const std::string name = random_hex(12);
  return name;
}

bool SavedBuild::is_clean_of(const std::string& wanted) const {
  return commit == wanted && clean_in == this_process();
}

BuildCache::BuildCache(fs::path home, const std::stop_token& stop) : home_(std::move(home)) {
  fs::create_directories(home_ / "builds");
  lock_ = wait_for_lock(home_ / "builds.lock", stop);
}

std::optional<SavedBuild> BuildCache::load(const std::string& name) const {
  const fs::path dir = home_ / "builds" / name;
  const auto record = try_parse_json(try_read_file(dir / "build.json").value_or(""));
  if (name.empty() || !record || !record->is_object() || !fs::exists(dir / "files")) return std::nullopt;
  return SavedBuild{name,
                    json_string(*record, "script"),
                    json_string(*record, "commit"),
                    try_read_file(dir / "changes.diff").value_or(""),
                    {static_cast<size_t>(json_number(*record, "files").value_or(0)),
                     json_at(*record, "name_the_tree") != false, json_at(*record, "track_commands") == true},
                    json_string(*record, "clean_in")};
}

std::optional<SavedBuild> BuildCache::find(const std::string& key, const std::string& tree,
                                           const std::string& clean_of) const {
  std::optional<SavedBuild> found;
  for (const auto& entry : fs::directory_iterator(home_ / "builds")) {
    const std::string name = entry.path().filename();
    auto build = name.starts_with(key) ? load(name) : std::nullopt;
    if (!build || (!clean_of.empty() && !build->is_clean_of(clean_of))) continue;
    if (name.starts_with(key + "-" + tree + "-")) return build;
    if (tree.empty() || !build->outputs.name_the_tree) found = std::move(build);
  }
  return found;
}

void BuildCache::restore(const std::optional<SavedBuild>& build, const fs::path& dir,
                         const Worktree& worktree) const {
  if (build) touch(home_ / "builds" / build->name);
  restore_outputs(dir, worktree.own_paths(), build ? home_ / "builds" / build->name / "files" : fs::path());
}

SavedBuild BuildCache::save(const BuildIdentity& identity, const std::string& commit, const fs::path& dir,
                            const Worktree& worktree, const std::optional<SavedBuild>& earlier) const {
  // Folders enter and leave by renaming, so that a crash never leaves half of one under a valid name.
  const fs::path aside = home_ / "unfinished";
  const auto discard = [&](const fs::path& build) {
    const fs::path trash = home_ / "trash";
    fs::remove_all(trash);
    if (fs::exists(build)) fs::rename(build, trash);
    fs::remove_all(trash);
    return false;
  };
  fs::remove_all(aside);
  // Never a name used before: a tree that remembers an evicted build must not get one with later times.
  const std::string tree = dir.parent_path().filename();
  SavedBuild build{identity.key + "-" + tree + "-" + random_hex(8), identity.script, commit,
                   worktree.changes()};
  build.outputs = save_outputs(dir, worktree.own_paths(), aside / "files",
                               earlier ? home_ / "builds" / earlier->name / "files" : fs::path());
  if (!earlier) build.clean_in = this_process();
  build.outputs.name_the_tree |= contains(build.changes, dir.string());
  if (!build.changes.empty()) write_file(aside / "changes.diff", build.changes);
  write_file(aside / "build.json", dump_json({{"script", build.script},
                                              {"commit", commit},
                                              {"clean_in", build.clean_in},
                                              {"files", build.outputs.files},
                                              {"name_the_tree", build.outputs.name_the_tree},
                                              {"track_commands", build.outputs.track_commands}}));
  if (const auto twin = find(identity.key, tree); twin && twin->clean_in != this_process())
    discard(home_ / "builds" / twin->name);
  fs::rename(aside, home_ / "builds" / build.name);
  evict_oldest(home_ / "builds", builds_to_keep(), discard);
  return build;
}

size_t builds_to_keep() {
  return std::max<int64_t>(1, parse_int(env_value("EVALBISECT_KEEP_BUILDS")).value_or(16));
}

}  // namespace evalbisect
