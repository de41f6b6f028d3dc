#include "base/git.h"

#include <fmt/format.h>
#include <git2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <set>
#include <span>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/pattern.h"
#include "base/process.h"

namespace evalbisect {
namespace {

constexpr size_t kHashDigits = 40;

template <class T>
using GitHandle = std::unique_ptr<T, void (*)(T*)>;

std::string last_git_error() {
  const git_error* error = git_error_last();
  return error != nullptr ? error->message : "unknown error";
}

bool start_libgit2() {
  git_libgit2_init();
  // Walks read each commit once, so hashing and caching it would only cost time and memory.
  git_libgit2_opts(GIT_OPT_ENABLE_STRICT_HASH_VERIFICATION, 0);
  git_libgit2_opts(GIT_OPT_SET_CACHE_OBJECT_LIMIT, GIT_OBJECT_COMMIT, size_t{0});
  // Partial and sparse clones declare these, and neither changes how commits are read.
  std::array<const char*, 2> extensions{"partialclone", "worktreeconfig"};
  git_libgit2_opts(GIT_OPT_SET_EXTENSIONS, extensions.data(), extensions.size());
  git_libgit2_opts(GIT_OPT_SET_OWNER_VALIDATION, 0);  // See check_owner().
  return true;
}

// Only git knows every way to set safe.directory; libgit2 1.5 ignores `*` and the environment. Where there is
// no git to ask, reading is harmless: libgit2 runs nothing that a repository names.
void check_owner(const fs::path& dir, const fs::path& git_dir) {
  const auto is_ours = [](const fs::path& path) {
    struct stat facts{};
    return stat(path.c_str(), &facts) == 0 && facts.st_uid == geteuid();
  };
  if (is_ours(dir) && is_ours(git_dir)) return;
  const CommandResult result =
      run_command({{"git", "-C", dir, "rev-parse", "--git-dir"}, {{"GIT_DIR", std::nullopt}}});
  if (!contains(result.error, "safe.directory")) return;
  throw InputError(
      {dir}, "belongs to another user; if you trust it, run `git config --global --add safe.directory " +
                 shell_quote(dir.string()) + "`");
}

git_oid to_oid(const std::string& commit) {
  git_oid id{};
  if (commit.size() != kHashDigits || git_oid_fromstr(&id, commit.c_str()) != 0) {
    throw InputError(fmt::format("'{}' is not the full hash of a commit", commit));
  }
  return id;
}

GitHandle<git_commit> look_up_commit(git_repository* repository, const std::string& commit) {
  const git_oid id = to_oid(commit);
  git_commit* found = nullptr;
  if (git_commit_lookup(&found, repository, &id) != 0) {
    throw InputError(fmt::format("cannot read commit {}: {}", commit, last_git_error()));
  }
  return {found, git_commit_free};
}

// Gives libgit2's error code on failure.
int parse_revision(git_repository* repository, const std::string& revision, std::string& commit) {
  git_object* found = nullptr;
  if (const int code = git_revparse_single(&found, repository, revision.c_str()); code != 0) return code;
  const GitHandle<git_object> object(found, git_object_free);
  if (const int code = git_object_peel(&found, object.get(), GIT_OBJECT_COMMIT); code != 0) return code;
  const GitHandle<git_object> peeled(found, git_object_free);
  commit = git_oid_tostr_s(git_object_id(peeled.get()));
  return 0;
}

GitHandle<git_tree> tree_of(const git_commit* commit) {
  git_tree* tree = nullptr;
  git_commit_tree(&tree, commit);
  return {tree, git_tree_free};
}

// Null where the clone lacks something that it needs.
GitHandle<git_diff> diff_of(git_repository* repository, const std::string& hash) {
  const auto commit = look_up_commit(repository, hash);
  const bool is_root = git_commit_parentcount(commit.get()) == 0;
  git_commit* found = nullptr;
  if (!is_root) git_commit_parent(&found, commit.get(), 0);
  const GitHandle<git_commit> parent(found, git_commit_free);
  const auto before = parent ? tree_of(parent.get()) : GitHandle<git_tree>(nullptr, git_tree_free);
  const auto after = tree_of(commit.get());
  git_diff_options options{};
  git_diff_options_init(&options, GIT_DIFF_OPTIONS_VERSION);
  options.context_lines = 0;
  options.max_size = 1 << 20;  // Larger files count as binary.
  git_diff* diff = nullptr;
  if (after && (before || is_root)) {
    git_diff_tree_to_tree(&diff, repository, before.get(), after.get(), &options);
  }
  return {diff, git_diff_free};
}

std::set<std::string> ancestors_of(const Repository& repository, Strings pending) {
  std::set<std::string> seen;
  while (!pending.empty()) {
    const auto [commit, is_new] = seen.insert(pending.back());
    pending.pop_back();
    if (is_new) std::ranges::move(repository.parents(*commit), std::back_inserter(pending));
  }
  return seen;
}

GitHandle<git_tree_entry> entry_at(git_repository* repository, const std::string& commit,
                                   const std::string& path) {
  const auto tree = tree_of(look_up_commit(repository, commit).get());
  git_tree_entry* found = nullptr;
  if (tree) git_tree_entry_bypath(&found, tree.get(), path.c_str());
  return {found, git_tree_entry_free};
}

Strings paths_in(const git_diff* diff) {
  Strings paths;
  for (size_t i = 0; diff != nullptr && i < git_diff_num_deltas(diff); ++i)
    paths.emplace_back(git_diff_get_delta(diff, i)->new_file.path);
  return paths;
}

}  // namespace

Repository::Repository(const fs::path& dir)
    : handle_(nullptr, git_repository_free), objects_(nullptr, git_odb_free) {
  [[maybe_unused]] static const bool started = start_libgit2();
  if (!fs::is_directory(dir)) throw InputError({dir}, "is not a folder; name a clone of the repository");
  git_repository* repository = nullptr;
  const int code = git_repository_open_ext(&repository, dir.c_str(), 0, nullptr);
  if (code == GIT_ENOTFOUND) throw InputError({dir}, "is not in a git repository");
  if (code != 0) throw InputError({dir}, "cannot open the git repository: " + last_git_error());
  handle_.reset(repository);
  git_odb* objects = nullptr;
  if (git_repository_odb(&objects, repository) != 0) throw InputError({dir}, last_git_error());
  objects_.reset(objects);
  const char* tree = git_repository_workdir(repository);
  dir_ = fs::canonical(tree != nullptr ? tree : git_repository_path(repository));
  check_owner(dir_, git_repository_path(repository));
  // Before 1.7, libgit2 takes the missing parents of a shallow clone for damage.
  cut_ = split(try_read_file(fs::path(git_repository_commondir(repository)) / "shallow").value_or(""), '\n');
  std::erase(cut_, "");
  std::ranges::sort(cut_);
}

bool Repository::is_bisecting() const {
  return fs::exists(fs::path(git_repository_path(handle_.get())) / "BISECT_START");
}

std::string Repository::shallow_advice() const {
  if (!is_shallow()) return "";
  return fmt::format("; the clone is shallow, so try `{}`", fetch_command({"--unshallow"}));
}

std::string Repository::remote_url(const std::string& name) const {
  git_remote* found = nullptr;
  if (git_remote_lookup(&found, handle_.get(), name.c_str()) != 0) return "";
  const GitHandle<git_remote> remote(found, git_remote_free);
  const char* url = git_remote_url(remote.get());
  return url != nullptr ? url : "";
}

std::string Repository::fetch_command(const Strings& arguments) const {
  return fmt::format("(cd {} && git fetch {})", shell_quote(dir_.string()), shell_join(arguments));
}

std::string Repository::resolve(const std::string& revision) const {
  std::string commit;
  const int code = parse_revision(handle_.get(), revision, commit);
  if (code == 0) return commit;
  if (code == GIT_EAMBIGUOUS) {
    throw InputError({dir_}, fmt::format("'{}' is ambiguous; give more digits of the hash", revision));
  }
  const bool is_remote = find("origin/" + revision).has_value();
  throw InputError({dir_}, fmt::format("has no commit '{}'{}", revision,
                                       is_remote      ? fmt::format("; did you mean 'origin/{}'?", revision)
                                       : is_shallow() ? shallow_advice()
                                                      : "; check the name, or fetch it"));
}

std::optional<std::string> Repository::find(const std::string& revision) const {
  std::string commit;
  if (parse_revision(handle_.get(), revision, commit) != 0) return std::nullopt;
  return commit;
}

// Reads the raw object, whose first lines are "tree <hash>" and each "parent <hash>": walks need no more.
Strings Repository::parents(const std::string& commit) const {
  const git_oid id = to_oid(commit);
  git_odb_object* found = nullptr;
  if (git_odb_read(&found, objects_.get(), &id) != 0) {
    throw InputError({dir_}, fmt::format("has no commit {}{}", commit, shallow_advice()));
  }
  const GitHandle<git_odb_object> object(found, git_odb_object_free);
  if (std::ranges::binary_search(cut_, commit)) return {};
  std::string_view text(static_cast<const char*>(git_odb_object_data(found)), git_odb_object_size(found));
  constexpr std::string_view kParent = "\nparent ";
  text.remove_prefix(std::min(text.find('\n'), text.size()));
  Strings result;
  while (text.starts_with(kParent) && text.size() >= kParent.size() + kHashDigits) {
    result.emplace_back(text.substr(kParent.size(), kHashDigits));
    text.remove_prefix(kParent.size() + kHashDigits);
  }
  return result;
}

void Repository::walk_first_parents(const std::string& tip,
                                    const std::function<bool(const std::string&)>& visit) const {
  for (Strings next{tip}; !next.empty() && visit(next[0]); next = parents(next[0])) throw_if_interrupted();
}

Strings Repository::first_parent_range(const std::string& oldest, const std::string& newest) const {
  if (!is_ancestor(oldest, newest)) {
    throw InputError({dir_}, fmt::format("{} is not an ancestor of {}{}", oldest.substr(0, 10),
                                         newest.substr(0, 10), shallow_advice()));
  }
  Strings range;
  bool met = false;
  walk_first_parents(newest, [&](const std::string& commit) {
    met = commit == oldest;
    if (!met) range.push_back(commit);
    return !met;
  });
  if (!met) {
    const auto is_new = [&](const std::string& commit) { return !is_ancestor(commit, oldest); };
    range.erase(std::ranges::partition_point(range, is_new), range.end());
  }
  std::ranges::reverse(range);
  return range;
}

std::string Repository::subject(const std::string& commit) const {
  const auto found = look_up_commit(handle_.get(), commit);
  const char* summary = git_commit_summary(found.get());
  return summary != nullptr ? summary : "";
}

std::string Repository::message(const std::string& commit) const {
  return git_commit_message(look_up_commit(handle_.get(), commit).get());
}

bool Repository::says_it_reverts(const std::string& later, const std::string& commit) const {
  const std::string title = subject(later);
  return contains(lower(title), "revert") &&
         (contains(message(later), commit.substr(0, 7)) || contains(title, subject(commit)));
}

std::optional<std::string> Repository::merge_base(const std::string& one, const std::string& other) const {
  if (is_shallow()) return shallow_merge_base(one, other);
  const git_oid first = to_oid(one);
  const git_oid second = to_oid(other);
  git_oid base{};
  if (git_merge_base(&base, handle_.get(), &first, &second) == 0) return git_oid_tostr_s(&base);
  look_up_commit(handle_.get(), one);  // Tells a missing commit from unrelated histories.
  look_up_commit(handle_.get(), other);
  return std::nullopt;
}

// A common ancestor that is the parent of no other.
std::optional<std::string> Repository::shallow_merge_base(const std::string& one,
                                                          const std::string& other) const {
  Strings common;
  std::ranges::set_intersection(ancestors_of(*this, {one}), ancestors_of(*this, {other}),
                                std::back_inserter(common));
  std::set<std::string> newest(common.begin(), common.end());
  for (const std::string& commit : common) {
    for (const std::string& parent : parents(commit)) newest.erase(parent);
  }
  return newest.empty() ? std::nullopt : std::optional(*newest.begin());
}

std::string Repository::last_release_tag(const std::string& commit) const {
  git_describe_options options = GIT_DESCRIBE_OPTIONS_INIT;
  options.describe_strategy = GIT_DESCRIBE_TAGS;
  options.pattern = "v[0-9]*";
  const auto found = look_up_commit(handle_.get(), commit);
  git_describe_result* described = nullptr;
  if (git_describe_commit(&described, reinterpret_cast<git_object*>(found.get()), &options) != 0) return "";
  const GitHandle<git_describe_result> result(described, git_describe_result_free);
  git_describe_format_options format = GIT_DESCRIBE_FORMAT_OPTIONS_INIT;
  format.abbreviated_size = 0;
  git_buf text{};
  std::string tag = git_describe_format(&text, described, &format) == 0 ? text.ptr : "";
  git_buf_dispose(&text);
  return tag;
}

bool Repository::is_ancestor(const std::string& ancestor, const std::string& commit) const {
  return merge_base(ancestor, commit) == ancestor;
}

std::string Repository::side_branch(const std::string& commit) const {
  static const Pattern branch(R"(^refs/(?:heads|remotes/[^/]+|pull)/(.+)$)");
  static const Pattern usual_main("^(?:main|master|trunk|dev|develop)$");
  git_strarray names{};
  git_reference_list(&names, handle_.get());
  const GitHandle<git_strarray> owner(&names, git_strarray_dispose);
  Strings mains;
  std::vector<std::pair<std::string, std::string>> others;
  for (const char* name : std::span(names.strings, names.count)) {
    const auto match = branch.find(name);
    const auto tip = match ? find(name) : std::nullopt;
    if (!tip || match->at(1) == "HEAD") continue;
    if (match->at(1) != "main" && match->at(1) != "master") {
      others.emplace_back(match->at(1), *tip);
    } else if (is_ancestor(commit, mains.emplace_back(*tip))) {
      return "";
    }
  }
  std::ranges::stable_partition(others, [&](const auto& other) { return other.second == commit; });
  for (const auto& [name, tip] : others) {
    // A clone of one branch, as CI makes it, has only the name to go by.
    if (is_ancestor(commit, tip)) return mains.empty() && usual_main.found_in(name) ? "" : name;
  }
  // A CI job may fetch a commit with no name, and say elsewhere what it is.
  for (const auto& [hash, name] : {std::pair("GITHUB_SHA", "GITHUB_REF_NAME"),
                                   {"BUILDKITE_COMMIT", "BUILDKITE_BRANCH"},
                                   {"CI_COMMIT_SHA", "CI_COMMIT_REF_NAME"}}) {
    if (env_value(hash) == commit) return usual_main.found_in(env_value(name)) ? "" : env_value(name);
  }
  // With no name of its own, a commit ahead of main may only mean that main was not fetched.
  const bool ahead =
      std::ranges::any_of(mains, [&](const std::string& tip) { return is_ancestor(tip, commit); });
  return mains.empty() || ahead || is_shallow() ? "" : "(unnamed)";
}

std::optional<std::string> Repository::submodule_commit(const std::string& commit,
                                                        const std::string& path) const {
  const auto entry = entry_at(handle_.get(), commit, path);
  if (!entry || git_tree_entry_filemode(entry.get()) != GIT_FILEMODE_COMMIT) return std::nullopt;
  return git_oid_tostr_s(git_tree_entry_id(entry.get()));
}

std::optional<std::string> Repository::file_at(const std::string& commit, const std::string& path) const {
  const auto entry = entry_at(handle_.get(), commit, path);
  git_blob* found = nullptr;
  if (!entry || git_blob_lookup(&found, handle_.get(), git_tree_entry_id(entry.get())) != 0)
    return std::nullopt;
  const GitHandle<git_blob> blob(found, git_blob_free);
  return std::string(static_cast<const char*>(git_blob_rawcontent(found)), git_blob_rawsize(found));
}

int64_t Repository::commit_time(const std::string& commit) const {
  return git_commit_time(look_up_commit(handle_.get(), commit).get());
}

Strings Repository::changed_paths(const std::string& commit) const {
  return paths_in(diff_of(handle_.get(), commit).get());
}

Strings Repository::changed_paths(const std::string& from, const std::string& to) const {
  const auto before = tree_of(look_up_commit(handle_.get(), from).get());
  const auto after = tree_of(look_up_commit(handle_.get(), to).get());
  git_diff* found = nullptr;
  if (!before || !after ||
      git_diff_tree_to_tree(&found, handle_.get(), before.get(), after.get(), nullptr) != 0)
    throw InputError({dir_}, fmt::format("lacks the files of {:.10} or {:.10}", from, to));
  return paths_in(GitHandle<git_diff>(found, git_diff_free).get());
}

std::string Repository::changed_lines(const std::string& commit, size_t limit) const {
  struct Lines {
    std::string text;
    size_t limit;
  } lines{"", limit};
  const auto add = [](const git_diff_delta*, const git_diff_hunk*, const git_diff_line* line, void* payload) {
    auto& kept = *static_cast<Lines*>(payload);
    if (line->origin == '+' || line->origin == '-') kept.text.append(line->content, line->content_len);
    return kept.text.size() < kept.limit ? 0 : 1;
  };
  if (const auto diff = diff_of(handle_.get(), commit)) {
    git_diff_foreach(diff.get(), nullptr, nullptr, nullptr, add, &lines);
  }
  return lines.text;
}

std::unique_ptr<Repository> try_repository(const fs::path& dir) {
  try {
    return dir.empty() ? nullptr : std::make_unique<Repository>(dir);
  } catch (const std::runtime_error&) {
    return nullptr;
  }
}

bool is_commit_hash(std::string_view text) {
  return text.size() >= 4 && text.size() <= kHashDigits &&
         text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

}  // namespace evalbisect
