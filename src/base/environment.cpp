#include "base/environment.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstdlib>

#include "base/error.h"

namespace evalbisect {

Environment current_environment() {
  Environment variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const size_t equals = text.find('=');
    if (equals != std::string_view::npos) variables.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return variables;
}

std::string env_value(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

fs::path cache_dir() {
  if (const std::string own = env_value("EVALBISECT_CACHE"); !own.empty()) return own;
  if (const fs::path xdg = env_value("XDG_CACHE_HOME"); !xdg.empty()) return xdg / "evalbisect";
  if (const fs::path home = env_value("HOME"); !home.empty()) return home / ".cache/evalbisect";
  return runtime_dir() / "cache";
}

fs::path runtime_dir() {
  // Not under TMPDIR or XDG_RUNTIME_DIR: those differ between CI jobs that share a machine.
  fs::path dir = env_value("EVALBISECT_RUNTIME_DIR");
  if (dir.empty()) dir = "/tmp/evalbisect-" + std::to_string(geteuid());
  mkdir(dir.c_str(), 0700);
  struct stat info{};
  if (lstat(dir.c_str(), &info) != 0) throw_errno("cannot create " + dir.string());
  if (!S_ISDIR(info.st_mode) || info.st_uid != geteuid() || (info.st_mode & 022) != 0) {
    throw std::runtime_error(dir.string() +
                             " must be a folder that only this user can write; remove it, or " +
                             "name another in EVALBISECT_RUNTIME_DIR");
  }
  return dir;
}

std::string host_name() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

size_t raise_open_file_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  // Programs that close every possible descriptor crawl under the limit of 2^30 that some containers have.
  const rlimit raised{std::max(limit.rlim_cur, std::min<rlim_t>(limit.rlim_max, 65536)), limit.rlim_max};
  return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

}  // namespace evalbisect
