#include "workspace/outputs.h"

#include <fcntl.h>

#include <vector>

#include "base/interrupt.h"
#include "base/text.h"

namespace evalbisect {
namespace {

bool holds_own_path(const std::set<std::string>& own_paths, const std::string& folder) {
  const auto next = own_paths.lower_bound(folder + "/");
  return own_paths.contains(folder) || (next != own_paths.end() && next->starts_with(folder + "/"));
}

// Relative paths, each folder before its contents.
Strings list_outputs(const fs::path& root, const std::set<std::string>& own_paths) {
  Strings paths;
  for (fs::recursive_directory_iterator entry(root), end; entry != end; ++entry) {
    std::string path = entry->path().string().substr(root.string().size() + 1);
    if (!holds_own_path(own_paths, path)) {
      paths.push_back(std::move(path));
    } else if (entry->path().filename() == ".git") {
      entry.disable_recursion_pending();
    }
  }
  return paths;
}

bool same_output(const fs::path& one, const fs::path& other) {
  const fs::file_status status = fs::symlink_status(one);
  const fs::file_status other_status = fs::symlink_status(other);
  if (status.type() != other_status.type()) return false;
  if (fs::is_symlink(status)) return fs::read_symlink(one) == fs::read_symlink(other);
  return !fs::is_regular_file(status) ||
         (status.permissions() == other_status.permissions() && fs::file_size(one) == fs::file_size(other) &&
          fs::last_write_time(one) == fs::last_write_time(other));
}

void copy_output(const fs::path& from, const fs::path& to) {
  throw_if_interrupted();
  const fs::file_status status = fs::symlink_status(from);
  if (fs::is_directory(status)) {
    fs::create_directory(to);
  } else if (fs::is_symlink(status)) {
    fs::copy_symlink(from, to);
  } else if (fs::is_regular_file(status)) {
    fs::copy_file(from, to);
    fs::last_write_time(to, fs::last_write_time(from));
  }
}

bool output_mentions(const fs::path& path, const std::string& text) {
  if (fs::is_symlink(path)) return contains(fs::read_symlink(path).string(), text);
  if (!fs::is_regular_file(path)) return false;
  const Fd file = open_file(path, O_RDONLY);
  std::string window;
  for (auto block = read_some(file.get()); block && !block->empty(); block = read_some(file.get())) {
    window = window.substr(window.size() - std::min(window.size(), text.size())) + *block;
    if (contains(window, text)) return true;
  }
  return false;
}

}  // namespace

OutputSummary save_outputs(const fs::path& tree, const std::set<std::string>& own_paths, const fs::path& copy,
                           const fs::path& earlier) {
  OutputSummary summary;
  fs::create_directories(copy);
  for (const std::string& path : list_outputs(tree, own_paths)) {
    const fs::path output = tree / path;
    const fs::file_status status = fs::symlink_status(output);
    fs::create_directories((copy / path).parent_path());
    std::error_code no_link = std::make_error_code(std::errc::not_supported);
    if (!earlier.empty() && fs::is_regular_file(status) && same_output(output, earlier / path)) {
      fs::create_hard_link(earlier / path, copy / path, no_link);
    }
    if (no_link) copy_output(output, copy / path);
    summary.files += fs::is_directory(status) ? 0 : 1;
    summary.name_the_tree = summary.name_the_tree || output_mentions(output, tree);
    summary.track_commands |= output.filename() == ".ninja_log" || output.filename() == "CMakeCache.txt";
  }
  return summary;
}

void restore_outputs(const fs::path& tree, const std::set<std::string>& own_paths, const fs::path& copy) {
  for (const std::string& path : list_outputs(tree, own_paths)) {
    std::error_code gone;  // With the folder that held it.
    if (!fs::exists(fs::symlink_status(tree / path, gone))) continue;
    if (copy.empty() || !same_output(tree / path, copy / path)) fs::remove_all(tree / path);
  }
  if (copy.empty()) return;
  for (const std::string& path : list_outputs(copy, own_paths)) {
    const fs::path output = tree / path;
    // Where this commit tracks a file or link in place of the folder, the commit wins.
    if (!fs::is_directory(fs::symlink_status(output.parent_path()))) continue;
    if (!fs::exists(fs::symlink_status(output))) copy_output(copy / path, output);
  }
}

}  // namespace evalbisect
