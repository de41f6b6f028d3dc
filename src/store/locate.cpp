#include "store/locate.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/hash.h"
#include "base/unicode.h"
#include "store/archive.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {
namespace {

constexpr int kDeepestRunFolder = 8;
constexpr size_t kRunsListed = 20;

// The folder appears whole or not at all, and serves every later call on the same file.
fs::path unpacked(const Store& store, const fs::path& file) {
  const std::string identity = fmt::format("{}\n{}\n{}", fs::canonical(file).string(), fs::file_size(file),
                                           fs::last_write_time(file).time_since_epoch().count());
  fs::path folder = store.folder("downloads") / sha256(identity).substr(0, 16);
  if (fs::exists(folder)) return folder;
  const TempDir aside(folder.parent_path());
  set_mark(aside.path());
  fs::create_directory(aside.path() / "files");
  unpack_archive(file, aside.path() / "files");
  set_mark(aside.path() / "files");
  std::error_code lost_race;
  fs::rename(aside.path() / "files", folder, lost_race);
  return folder;
}

// A link could pass a file of this machine off as part of the run, and a pipe would never end.
Run load_plain_run(const fs::path& dir) {
  for (const auto& entry : fs::directory_iterator(dir)) {
    if (entry.is_symlink() || !(entry.is_regular_file() || entry.is_directory()))
      throw InputError({entry.path()}, "a run's folder may hold only plain files and folders");
  }
  return load_run(dir);
}

std::vector<Run> runs_under(const fs::path& folder) {
  if (fs::exists(folder / "run.json")) return {load_plain_run(folder)};
  std::vector<Run> runs;
  for (fs::recursive_directory_iterator at(folder, fs::directory_options::skip_permission_denied), end;
       at != end; ++at) {
    std::error_code unreadable;
    const bool is_run = !at->is_symlink() && fs::exists(at->path() / "run.json", unreadable);
    if (auto run =
            is_run ? unless_damaged("a run", [&] { return load_plain_run(at->path()); }) : std::nullopt)
      runs.push_back(std::move(*run));
    if (is_run || at.depth() >= kDeepestRunFolder) at.disable_recursion_pending();
  }
  std::ranges::sort(runs, {}, &Run::id);
  runs.erase(std::ranges::unique(runs, {}, &Run::id).begin(), runs.end());
  return runs;
}

Run choose_run(const std::vector<Run>& all, const std::string& reference, const std::string& choice) {
  if (all.empty()) throw InputError({reference}, "holds no run: there is no run.json in it");
  const auto narrowed = [](std::vector<Run> runs, const auto& wanted) {
    if (std::ranges::any_of(runs, wanted)) std::erase_if(runs, std::not_fn(wanted));
    return runs;
  };
  const auto chosen = [&](const Run& run) {
    return choice.empty() || run.id.starts_with(choice) || run.id.ends_with(choice) ||
           cell_matches(choice, run.name, run.axes);
  };
  std::vector<Run> runs = narrowed(all, chosen);
  if (chosen(runs[0])) {
    runs = narrowed(runs, [](const Run& run) { return run.exit_code() == kExitFault; });
    runs = narrowed(runs, [](const Run& run) { return !run.is_probe(); });
    if (runs.size() == 1) return runs[0];
  }
  std::string list;
  for (size_t i = runs.size() - std::min(runs.size(), kRunsListed); i < runs.size(); ++i)
    list += "\n  " + one_line(fmt::format("{}  {}  {}", runs[i].id, name_of(runs[i].outcome), runs[i].cell));
  throw InputError({reference}, "pass --run with the id or the cell of one of its runs:" + list);
}

}  // namespace

Run locate_run(const Store& store, const std::string& reference, const std::string& choice) {
  const fs::path path = reference;
  if (!fs::exists(path)) return store.find_run(reference);
  const fs::path folder = fs::is_directory(path)          ? path
                          : path.filename() == "run.json" ? fs::absolute(path).parent_path()
                          : fs::is_regular_file(path)
                              ? unpacked(store, path)
                              : throw InputError({path}, "is neither a folder nor an archive");
  return choose_run(runs_under(folder), reference, choice);
}

}  // namespace evalbisect
