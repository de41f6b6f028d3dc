#include "runner/installation.h"

#include <fmt/format.h>

#include "base/hash.h"
#include "base/pattern.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

// A small file by its bytes, so that the same one installed again is the same.
std::string stamp_of(const fs::path& file, bool by_time) {
  constexpr uintmax_t kLargestRead = 1 << 20;
  std::error_code unreadable;
  if (!fs::is_regular_file(file, unreadable) || file.string().starts_with("/proc/")) return "";
  const uintmax_t size = fs::file_size(file, unreadable);
  return size <= kLargestRead && !by_time
             ? sha256(try_read_file(file).value_or(""))
             : fmt::format("{} {}", size, last_changed(file).time_since_epoch().count());
}

std::string stamp_of_code(const fs::path& folder, int depth, bool by_time) {
  std::string stamps;
  for (const fs::path& entry : list_folder(folder)) {
    const std::string name = entry.filename();
    if (name.ends_with(".py") || name.ends_with(".sh") || contains(name, ".so"))
      stamps += stamp_of(entry, by_time);
    if (name.ends_with(".dist-info")) stamps += stamp_of(entry / "RECORD", by_time);
    std::error_code unreadable;
    if (depth > 0 && fs::exists(entry / "__init__.py", unreadable))
      stamps += stamp_of_code(entry, depth - 1, by_time);
  }
  return stamps;
}

}  // namespace

std::string hash_of_programs(const Command& command, bool by_time) {
  const auto folders = [&](const char* name) {
    return command.env.contains(name) ? command.env.at(name).value_or("") : env_value(name);
  };
  const fs::path program = contains(command.argv[0], "/")
                               ? fs::path(command.argv[0])
                               : find_program(command.argv[0], folders("PATH")).value_or("");
  std::string stamps = stamp_of(program, by_time);
  for (const fs::path& library : list_folder(program.parent_path().parent_path() / "lib")) {
    if (!library.filename().string().starts_with("python")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      stamps += stamp_of_code(library / packages, 0, by_time);
  }
  for (const std::string& word : command.argv) {
    const fs::path file = word.substr(word.starts_with('-') ? word.find('=') + 1 : 0);
    stamps += stamp_of(file, by_time);
    if (file.extension() == ".py" || file.extension() == ".sh")
      stamps += stamp_of_code(file.has_parent_path() ? file.parent_path() : ".", 8, by_time);
  }
  for (const auto& [name, value] : by_time ? command.env : EnvironmentChanges()) {
    const fs::path path = value.value_or("");
    stamps += stamp_of(path, true);
    for (const fs::path& entry : path.is_absolute() ? list_folder(path) : std::vector<fs::path>())
      stamps += stamp_of(entry, true);
  }
  for (const std::string& folder : split(folders("PYTHONPATH") + ":" + folders("LD_LIBRARY_PATH"), ':'))
    stamps += stamp_of_code(folder, 8, by_time);
  return sha256(stamps);
}

std::string hash_of_environment() {
  static const Pattern of_session(
      "^(?:(?:ACTIONS|BUILDKITE|CI|DBUS|EVALBISECT|GIT|GITHUB|GITLAB|JENKINS|JOURNAL|LC|LESS|LS|PMIX?|PYTEST|"
      "RUNNER|SLURMD?|SRUN|SSH|SUDO|SYSTEMD|TERM|"
      "TMUX|VSCODE|XDG)(?:_.*)?|_|BUILD_(?:ID|NUMBER|TAG|URL)|COLORTERM|COLUMNS|DISPLAY|HOSTNAME|INVOCATION_"
      "ID|LINES|MOTD_SHOWN|OLDPWD|PWD|SHLVL|STY|TMPDIR|WINDOW(?:ID)?)$");
  Environment variables = current_environment();
  std::erase_if(variables, [](const auto& variable) {
    return of_session.found_in(variable.first) || is_secret_name(variable.first);
  });
  return sha256(dump_json(variables));
}

}  // namespace evalbisect
