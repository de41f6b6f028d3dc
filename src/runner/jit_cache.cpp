#include "runner/jit_cache.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/hash.h"

namespace evalbisect {
namespace {

constexpr int kLockDepth = 4;  // aiter's deepest is CACHE/build/MODULE/build/lock.
constexpr const char* kCacheInImage = "/tmp/evalbisect-jit";

// The links are made anew each time, since a checkout's path changes. Servers may run it side by side.
constexpr const char* kSeedScript = R"(
import glob, importlib.util, os, shutil, uuid
found = importlib.util.find_spec("aiter")
if found and found.origin:
    package, cache = os.path.dirname(found.origin) + "/jit", os.environ["AITER_JIT_DIR"]
    os.makedirs(cache, exist_ok=True)
    aside = cache + "/." + uuid.uuid4().hex
    for module in glob.glob(glob.escape(package) + "/*.so"):
        link = cache + "/" + os.path.basename(module)
        if os.path.islink(link) or not os.path.exists(link):
            os.symlink(module, aside)
            os.replace(aside, link)
    flydsl = os.environ.get("FLYDSL_RUNTIME_CACHE_DIR")
    if flydsl and not os.path.exists(flydsl) and os.path.isdir(package + "/flydsl_cache"):
        try:
            os.rename(shutil.copytree(package + "/flydsl_cache", aside), flydsl)
        except OSError:
            shutil.rmtree(aside, ignore_errors=True)
)";

bool has_aiter_cache_in(const Command& command, const fs::path& folder) {
  const auto cache = command.env.find("AITER_JIT_DIR");
  return !folder.empty() && cache != command.env.end() &&
         cache->second.value_or("").starts_with(folder.string());
}

// The one that will run the engine, as far as its command shows.
std::string python_of(const Command& command) {
  const fs::path program = command.argv.at(0);
  return program.filename().string().starts_with("python") ? program : program.parent_path() / "python3";
}

void remove_build_locks(const fs::path& folder, int depth) {
  std::error_code ignored;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    const std::string name = entry.path().filename();
    if (entry.is_symlink(ignored)) continue;
    if (!entry.is_directory(ignored)) {
      if (name == "lock" || name.starts_with("lock_")) fs::remove(entry, ignored);
    } else if (depth > 0) {
      remove_build_locks(entry, depth - 1);
    }
  }
}

}  // namespace

fs::path jit_folder_of(const ProcessSpec& spec) {
  if (spec.cache.empty() || spec.container.runtime.empty()) return spec.cache;
  return spec.cache / ("image-" + sha256(spec.container.image).substr(0, 12));
}

Fd hold_jit_folder(const fs::path& folder) {
  if (folder.empty()) return {};
  fs::create_directories(folder);
  Fd in_use = open_file(folder / "in-use", O_RDWR | O_CREAT);
  if (flock(in_use.get(), LOCK_EX | LOCK_NB) == 0) {
    for (const fs::path& cache : list_folder(folder)) {
      if (cache.filename().string().starts_with("aiter")) remove_build_locks(cache, kLockDepth);
    }
  }
  flock(in_use.get(), LOCK_SH);
  return in_use;
}

void seed_aiter(const Command& command, const fs::path& folder) {
  if (!has_aiter_cache_in(command, folder)) return;
  if (run_command({{python_of(command), "-c", kSeedScript}, command.env, command.cwd}).status.code == 127)
    run_command({{"python3", "-c", kSeedScript}, command.env, command.cwd});
}

Command with_aiter_in_image(Command command, const fs::path& folder, bool as_user) {
  if (as_user) {
    command.env.emplace("AITER_JIT_DIR", std::string(kCacheInImage) + "/aiter");
    command.env.emplace("FLYDSL_RUNTIME_CACHE_DIR", std::string(kCacheInImage) + "/flydsl");
  }
  if (!has_aiter_cache_in(command, folder) && !has_aiter_cache_in(command, kCacheInImage)) return command;
  const char* first = R"({ "$0" -c "$1" || python3 -c "$1"; } 2>/dev/null; shift; exec env "$@")";
  command.argv.insert(command.argv.begin(), {"sh", "-c", first, python_of(command), kSeedScript});
  return command;
}

}  // namespace evalbisect
