#include "workspace/worktree.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/process.h"
#include "base/secrets.h"
#include "workspace/locks.h"
#include "workspace/workspace.h"

#include <fmt/format.h>

namespace evalbisect {
namespace {

constexpr double kGitSeconds = 1800;  // A checkout may fetch a large submodule.

CommandResult try_git(const fs::path& dir, const Strings& arguments, std::string_view input = {},
                      const fs::path& tree = {}, const fs::path& index = {}) {
  Command command{{"git", "-C", dir, "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c",
                   "gc.auto=0", "-c", "maintenance.auto=false"},
                  without_git_variables()};
  command.argv.insert(command.argv.end(), arguments.begin(), arguments.end());
  command.env["GIT_TERMINAL_PROMPT"] = "0";
  if (!index.empty()) command.env["GIT_INDEX_FILE"] = index.string();
  if (!tree.empty()) command.env[kTreeVariable] = tree.string();
  return run_command(command, kGitSeconds, input);
}

std::string git_complaint(const CommandResult& result) {
  const Strings lines = split(trim(result.error), '\n');
  return lines.empty() || lines[0].empty() ? "git " + result.status.describe() : lines[0];
}

std::string git_output(const fs::path& dir, const Strings& arguments, const fs::path& tree = {}) {
  CommandResult result = try_git(dir, arguments, {}, tree);
  if (result.status.ok()) return std::move(result.output);
  throw std::runtime_error("git failed in " + dir.string() + ": " + git_complaint(result));
}

Strings nul_separated(std::string_view text) {
  Strings parts = split(text, '\0');
  std::erase(parts, "");
  return parts;
}

std::string git_setting(const fs::path& git_dir, const std::string& key) {
  return std::string(trim(try_git("/", {"config", "--file", git_dir / "config", key}).output));
}

std::vector<TreeEntry> list_tree(const fs::path& dir, const std::string& commit) {
  std::vector<TreeEntry> entries;
  for (const std::string& line : nul_separated(git_output(dir, {"ls-tree", "-rz", "--full-tree", commit}))) {
    const size_t tab = line.find('\t');
    const Strings words = split(line.substr(0, tab), ' ');
    entries.push_back({words.at(0), words.at(2), line.substr(tab + 1)});
  }
  return entries;
}

// Lends the source's objects, and its tags too, since builds derive versions from them.
void borrow_objects(const fs::path& git_dir, const fs::path& source) {
  write_file(git_dir / "objects/info/alternates", (source / "objects").string() + "\n");
  if (const auto shallow = try_read_file(source / "shallow")) {
    write_file(git_dir / "shallow", *shallow);
  } else {
    fs::remove(git_dir / "shallow");
  }
  const std::string tags =
      try_git("/", {"--git-dir", source, "for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"})
          .output;
  if (tags != try_read_file(git_dir / "packed-refs").value_or("")) write_file(git_dir / "packed-refs", tags);
}

// A folder of objects, and those that it borrows from in turn, as a CI agent's clone does from its mirror.
void list_lenders(const fs::path& objects, Strings& lenders) {
  if (std::ranges::count(lenders, objects.string()) > 0 || !fs::exists(objects)) return;
  lenders.push_back(objects);
  for (const std::string& line : split(try_read_file(objects / "info/alternates").value_or(""), '\n')) {
    if (!line.empty() && !line.starts_with('#')) list_lenders((objects / line).lexically_normal(), lenders);
  }
}

// A submodule's address may be relative to that of its parent.
std::string submodule_url(std::string parent, std::string_view url) {
  if (!url.starts_with("./") && !url.starts_with("../")) return std::string(url);
  while (parent.ends_with('/')) parent.pop_back();
  char separator = '/';
  for (; url.starts_with("./") || url.starts_with("../"); url.remove_prefix(url.find('/') + 1)) {
    const size_t cut = parent.find_last_of("/:");
    if (url.starts_with("./") || cut == std::string::npos) continue;
    separator = parent[cut];
    parent.resize(cut);
  }
  return parent + separator + std::string(url);
}

std::string origin_of(const SourceRepo& source) {
  std::string url = git_setting(source.git_dir, "remote.origin.url");
  return url.empty() ? source.dir.string() : url;
}

struct Submodule {
  fs::path git_dir;  // Where the user's repository would keep it.
  std::string url;
};

// By path, less those that are not to be checked out. `from` tells `git config` where .gitmodules is.
std::map<std::string, Submodule> read_submodules(const fs::path& dir, const Strings& from,
                                                 const fs::path& source_git_dir,
                                                 const std::string& parent_url) {
  std::map<std::string, std::string> settings;
  for (const std::string& entry :
       nul_separated(try_git(dir, {"config", "-z", from[0], from[1], "--list"}).output)) {
    const std::string key = entry.substr(0, entry.find('\n'));
    settings[key] = entry.substr(std::min(entry.size(), key.size() + 1));
  }
  std::map<std::string, Submodule> submodules;
  for (const auto& [key, path] : Environment(settings)) {
    if (!key.starts_with("submodule.") || !key.ends_with(".path")) continue;
    const std::string section = key.substr(0, key.size() - 4);
    if (settings[section + "update"] == "none") continue;
    const std::string configured = git_setting(source_git_dir, section + "url");
    submodules[path] = {
        source_git_dir / "modules" / section.substr(10, section.size() - 11),
        configured.empty() ? submodule_url(parent_url, settings[section + "url"]) : configured};
  }
  return submodules;
}

}  // namespace

EnvironmentChanges without_git_variables() {
  EnvironmentChanges changes;
  for (const char* name : {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX",
                           "GIT_OBJECT_DIRECTORY"}) {
    changes[name] = std::nullopt;
  }
  return changes;
}

std::string SourceRepo::identity() const {
  std::string name = fs::exists(git_dir / "shallow")
                         ? git_setting(git_dir, "remote.origin.url")
                         : try_git(dir, {"rev-list", "--max-parents=0", "--first-parent", "HEAD"}).output;
  return name.empty() ? git_dir.string() : name;
}

std::optional<std::string> SourceRepo::revert_patch(const std::string& commit, const std::string& at) const {
  const CommandResult diff = try_git(git_dir, {"diff-tree", "-p", "--binary", "-U2", commit, commit + "^"});
  const TempDir scratch;
  const auto succeeds = [&](const Strings& words, std::string_view input) {
    return try_git(git_dir, words, input, {}, scratch.path() / "index").status.ok();
  };
  // A patch cannot move a submodule.
  const bool applies =
      diff.status.ok() && !contains(diff.output, "Subproject commit ") &&
      succeeds({"-c", "core.splitIndex=false", "read-tree", "--no-sparse-checkout", at}, "") &&
      succeeds({"apply", "--cached", "--check", "--whitespace=nowarn"}, diff.output);
  return applies ? std::optional(diff.output) : std::nullopt;
}

bool SourceRepo::has_edits() const {
  return !try_git(dir, {"-c", "diff.autoRefreshIndex=false", "diff", "--no-ext-diff", "--no-textconv",
                        "--shortstat", "HEAD"})
              .output.empty();
}

SourceRepo::Edits SourceRepo::edits(const fs::path& store) const {
  constexpr uintmax_t kLargestNewFile = 1 << 20;
  constexpr size_t kMostNewFiles = 500;
  if (trim(git_output(dir, {"rev-parse", "--is-inside-work-tree"})) != "true") return {};
  const fs::path top = trim(git_output(dir, {"rev-parse", "--show-toplevel"}));
  const auto diff_of = [&](const Strings& more) {
    Strings words = split(
        "-c diff.autoRefreshIndex=false diff --binary --no-color --no-ext-diff --no-textconv --src-prefix=a/ "
        "--dst-prefix=b/ --submodule=short -U3",
        ' ');
    words.insert(words.end(), more.begin(), more.end());
    return more[0] == "--no-index" ? try_git(top, words).output
                                   : git_output(top, words);  // That one exits 1.
  };
  Edits found{diff_of({"--ignore-submodules=untracked", "HEAD", "--"})};
  if (contains(found.patch, "\n+Subproject commit "))
    throw InputError({top}, "a submodule differs from what HEAD records; commit it, or pass --commit HEAD");
  // git looks at a file that is marked assume-unchanged or skip-worktree only when it is named.
  for (const std::string& entry : nul_separated(git_output(top, {"ls-files", "-vz"}))) {
    const std::string name = entry.substr(2);
    if (contains("hsS", entry.substr(0, 1)) && fs::is_regular_file(top / name))
      found.patch += diff_of({"HEAD:" + name, "--", name});
  }
  Strings files = nul_separated(git_output(
      top, split("ls-files -z --others --exclude-standard -x .* -x __pycache__ -x *.log -x *.out", ' ')));
  std::erase_if(files, [&](const std::string& name) {
    const fs::path file = top / name;
    std::error_code closed;
    if (!fs::is_regular_file(file) || fs::equivalent(file, "/dev/stdout", closed) ||
        fs::equivalent(file, "/dev/stderr", closed) ||
        file.string().starts_with((fs::weakly_canonical(store) / "").string()))
      return true;
    return fs::file_size(file) > kLargestNewFile && !found.too_large.emplace_back(name).empty();
  });
  if (files.size() > kMostNewFiles) {
    throw InputError({top}, fmt::format("has {} untracked files, such as {}, and the limit is {}; have git "
                                        "ignore them, or pass --commit HEAD",
                                        files.size(), files[files.size() / 2], kMostNewFiles));
  }
  for (const std::string& file : files) found.patch += diff_of({"--no-index", "--", "/dev/null", file});
  found.new_files = std::move(files);
  return found;
}

SourceRepo SourceRepo::open(const fs::path& dir) {
  const CommandResult result = try_git(dir, {"rev-parse", "--git-common-dir"});
  if (result.status.code == 127) throw std::runtime_error("git is needed to check out a commit");
  if (!result.status.ok()) throw InputError({dir}, "is not a git repository: " + git_complaint(result));
  return {fs::canonical(dir), fs::canonical(dir / trim(result.output))};
}

SourceRepo SourceRepo::blank(const fs::path& dir) {
  fs::create_directories(dir);
  const Fd lock = wait_for_lock(dir / "lock");
  if (!fs::exists(dir / "refs/heads/blank")) {
    git_output(dir, {"init", "--quiet", "--bare", "--template=", "--initial-branch=blank"});
    const auto write_object = [&](const char* type, const std::string& content) {
      return try_git("/", {"--git-dir", dir, "hash-object", "-w", "--stdin", "-t", type}, content).output;
    };
    const std::string nobody = " evalbisect <> 0 +0000\n";
    const std::string commit =
        "tree " + write_object("tree", "") + "author" + nobody + "committer" + nobody + "\nNo source\n";
    write_file(dir / "refs/heads/blank", write_object("commit", commit));
  }
  return {fs::canonical(dir), fs::canonical(dir)};
}

std::string SourceRepo::resolve(const std::string& revision) const {
  const CommandResult result =
      try_git(dir, {"rev-parse", "--verify", "--quiet", "--end-of-options", revision + "^{commit}"});
  if (!result.status.ok()) throw InputError({dir}, "has no commit '" + revision + "'");
  return std::string(trim(result.output));
}

std::vector<TreeEntry> SourceRepo::entries(const std::string& commit) const { return list_tree(dir, commit); }

fs::path SourceRepo::submodule_history(const std::string& commit, const std::string& path,
                                       const Strings& wanted, const fs::path& clones) const {
  const auto submodules =
      read_submodules(dir, {"--blob", commit + ":.gitmodules"}, git_dir, origin_of(*this));
  if (!submodules.contains(path)) throw std::runtime_error(".gitmodules does not list " + path);
  const auto has_all = [&](const fs::path& place) {
    return fs::exists(place / "objects") && !fs::exists(place / "shallow") &&
           std::ranges::all_of(wanted, [&](const std::string& id) {
             return try_git("/", {"--git-dir", place, "cat-file", "-e", id}).status.ok();
           });
  };
  for (const fs::path& own : {submodules.at(path).git_dir, dir / path / ".git"}) {
    if (has_all(own)) return own;
  }
  const std::string& url = submodules.at(path).url;
  register_variable("url", url);
  fs::path clone = clones / (sha256(url).substr(0, 12) + ".git");
  if (has_all(clone)) return clone;
  git_output(clones, {"init", "--quiet", "--bare", "--template=", clone});
  git_output(clone, {"fetch", "--quiet", "--tags", "--", url, "+refs/heads/*:refs/heads/*"});
  for (const std::string& id : has_all(clone) ? Strings() : wanted)
    git_output(clone, {"fetch", "--quiet", "--", url, id});
  return clone;
}

void Worktree::check_out(const SourceRepo& source, const std::string& commit,
                         const std::map<std::string, SubmoduleCommit>& moved) {
  moved_ = moved;
  prefixes_.clear();
  borrowed_.clear();
  source_dir_ = source.dir;
  check_out_at("", source.git_dir, origin_of(source), commit);
}

void Worktree::check_out_at(const std::string& prefix, const fs::path& source_git_dir, const std::string& url,
                            const std::string& commit) {
  const fs::path dir = dir_ / prefix;
  const fs::path git_dir = dir / ".git";
  if (!fs::exists(git_dir / "evalbisect")) {  // Written last: a killed `git init` leaves half a repository.
    fs::remove_all(git_dir);
    fs::create_directories(dir);
    git_output(dir, {"init", "--quiet", "--template="}, dir_);
    write_file(git_dir / "evalbisect", "");
  }
  for (const char* stale : {"index.lock", "HEAD.lock", "shallow.lock"}) fs::remove(git_dir / stale);
  if (fs::exists(source_git_dir / "objects")) borrow_objects(git_dir, source_git_dir);
  list_lenders(source_git_dir / "objects", borrowed_);

  register_variable("url", url);  // It may hold a password, which is also why it stays out of the config.
  if (!prefix.empty() && !try_git(dir, {"cat-file", "-e", commit}).status.ok()) {
    if (!try_git(dir, {"fetch", "--quiet", "--", url, commit}, {}, dir_).status.ok()) {
      git_output(dir, {"fetch", "--quiet", "--", url, "+refs/heads/*:refs/remotes/origin/*"}, dir_);
    }
    if (!try_git(dir, {"cat-file", "-e", commit}).status.ok()) {
      throw BuildFailed("the submodule " + prefix + " has no commit " + commit);
    }
  }
  Strings checkout{"checkout", "--quiet", "--force", "--detach", "--no-recurse-submodules", commit};
  if (contains(try_read_file(source_git_dir / "config").value_or(""), "promisor = true")) {  // Lacks blobs.
    checkout.insert(checkout.begin(), {"-c", "remote.origin.promisor=true"});
  }
  checkout.insert(checkout.begin(), {"-c", "remote.origin.url=" + url});
  git_output(dir, checkout, dir_);
  prefixes_.push_back(prefix);
  if (fs::exists(dir / ".gitmodules")) check_out_submodules(prefix, source_git_dir, url, commit);
}

void Worktree::check_out_submodules(const std::string& prefix, const fs::path& source_git_dir,
                                    const std::string& url, const std::string& commit) {
  const auto submodules = read_submodules(dir_ / prefix, {"--file", ".gitmodules"}, source_git_dir, url);
  for (const TreeEntry& entry : list_tree(dir_ / prefix, commit)) {
    if (!entry.is_submodule() || !submodules.contains(entry.path)) continue;
    const Submodule& submodule = submodules.at(entry.path);
    const std::string path = prefix + entry.path;
    const SubmoduleCommit wanted = moved_.contains(path) ? moved_.at(path) : SubmoduleCommit{entry.id};
    check_out_at(path + "/", fs::exists(submodule.git_dir) ? submodule.git_dir : source_dir_ / path / ".git",
                 submodule.url, wanted.commit);
    // Else a build's `git submodule update` would put the recorded commit back.
    if (wanted.commit != entry.id)
      git_output(dir_ / prefix, {"update-index", "--cacheinfo", "160000", wanted.commit, entry.path}, dir_);
    if (!wanted.patch.empty()) Worktree(dir_ / path).apply_patch(wanted.patch);
  }
}

void Worktree::apply_patch(const std::string& patch) {
  const CommandResult plain = try_git(dir_, {"apply", "--index"}, patch, dir_);
  if (plain.status.ok() || try_git(dir_, {"apply", "--check", "--reverse"}, patch).status.ok()) return;
  if (try_git(dir_, {"apply", "--3way"}, patch, dir_).status.ok()) return;
  throw BuildFailed("the patch does not apply: " + git_complaint(plain));
}

std::set<std::string> Worktree::own_paths() const {
  std::set<std::string> paths;
  for (const std::string& prefix : prefixes_) {
    paths.insert(prefix + ".git");
    for (const std::string& path : nul_separated(git_output(dir_ / prefix, {"ls-files", "-z"}))) {
      paths.insert(prefix + path);
    }
  }
  return paths;
}

std::string Worktree::changes() const {
  std::string diff;
  for (const std::string& prefix : prefixes_) {
    diff += git_output(dir_ / prefix, {"diff-files", "--patch", "--binary", "--ignore-submodules=all",
                                       "--src-prefix=a/" + prefix, "--dst-prefix=b/" + prefix});
  }
  return diff;
}

bool Worktree::redo_changes(const std::string& diff) {
  return diff.empty() || try_git(dir_, {"apply"}, diff, dir_).status.ok();
}

}  // namespace evalbisect
