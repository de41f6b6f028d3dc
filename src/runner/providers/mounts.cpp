#include "runner/providers/mounts.h"

#include <algorithm>

#include "base/pattern.h"
#include "runner/gpus/gpus.h"

namespace evalbisect {
namespace {

constexpr int kModelDepth = 3;

fs::path plain_path(const fs::path& path) {
  const fs::path normal = path.lexically_normal();
  return normal.has_filename() ? normal : normal.parent_path();
}

// As huggingface_hub finds it. Empty if none of the variables is set.
fs::path hub_cache_in(const std::function<std::string(const char*)>& variable) {
  for (const auto& [name, below] :
       {std::pair("HF_HUB_CACHE", ""), {"HUGGINGFACE_HUB_CACHE", ""}, {"HF_HOME", "/hub"}}) {
    if (const std::string value = variable(name); !value.empty()) return value + below;
  }
  return {};
}

}  // namespace

Mounts::Mounts(const Strings& asked) {
  for (const std::string& mount : asked) {
    const Strings parts = split(mount, ':');
    if (parts.empty()) continue;
    by_target_[plain_path(parts[parts.size() > 1 ? 1 : 0])] = {parts[0], parts.size() > 2 ? parts[2] : ""};
  }
}

void Mounts::add(const fs::path& source, const fs::path& target, const std::string& options) {
  std::error_code unreadable;
  if (target.is_absolute() && fs::exists(source, unreadable))
    by_target_.emplace(plain_path(target), Mount{source, options});
}

bool Mounts::covers(const fs::path& target) const {
  for (fs::path above = target; above.has_relative_path(); above = above.parent_path()) {
    if (by_target_.contains(above)) return true;
  }
  return false;
}

// A link is read inside the container, where the folders above it need not be the host's.
void Mounts::follow_links(const fs::path& source, const fs::path& target, int depth) {
  std::error_code unreadable;
  if (depth == 0 || !fs::is_directory(source, unreadable)) return;
  for (const fs::directory_entry& entry : fs::directory_iterator(source, unreadable)) {
    fs::path inside = target / entry.path().filename();
    if (entry.is_symlink(unreadable)) {
      inside = plain_path(target / fs::read_symlink(entry, unreadable));
      if (covers(inside) || !inside.has_relative_path()) continue;
      add(fs::canonical(entry, unreadable), inside, "ro");
    }
    follow_links(entry, inside, depth - 1);
  }
}

void Mounts::add_model(const fs::path& path) {
  add(path);
  follow_links(path, plain_path(path), kModelDepth);
  static const Pattern first_part(R"(^(.*-)00001(-of-\d{5}\.gguf)$)");
  const std::string name = path.filename();
  const auto match = first_part.find(name);
  for (const fs::path& other : match ? list_folder(path.parent_path()) : std::vector<fs::path>()) {
    if (glob_matches(std::string(match->at(1)) + "*" + std::string(match->at(2)), other.filename().string()))
      add(other, "ro");
  }
}

// Only the models are shared: the token beside them stays outside.
void Mounts::add_hub_cache(const std::string& id, EnvironmentChanges& env) {
  fs::path cache =
      hub_cache_in([&](const char* name) { return env.contains(name) ? env.at(name).value_or("") : ""; });
  std::error_code unwritable;
  if (!cache.empty()) {  // The recipe's may be a folder of the image.
    if (covers(plain_path(cache)) ||
        !fs::exists(env.contains("HF_HOME") ? cache.parent_path() : cache, unwritable))
      return;
  } else {
    const auto is_a_cache = [](const auto& mount) { return contains(mount.first.string(), "/huggingface"); };
    if (env.contains("HF_HUB_CACHE") || std::ranges::any_of(by_target_, is_a_cache)) return;
    const std::string caches = env_value("XDG_CACHE_HOME");
    cache = hub_cache_in(env_value);
    if (cache.empty()) cache = (caches.empty() ? env_value("HOME") + "/.cache" : caches) + "/huggingface/hub";
  }
  if (!cache.is_absolute()) return;
  fs::create_directories(cache, unwritable);
  if (!fs::is_directory(cache, unwritable)) return;
  add(cache);
  env["HF_HUB_CACHE"] = cache;
  // A large model is often moved to another disk, with a link in its place.
  const fs::path model = cache / ("models--" + replace_all(id, "/", "--"));
  if (fs::is_symlink(model, unwritable))
    add(fs::canonical(model, unwritable), cache / fs::read_symlink(model, unwritable), "");
}

void Mounts::add_rdma_libraries() {
  const fs::path inside = "/usr/lib/x86_64-linux-gnu";  // The engines' images are Ubuntu.
  for (const char* outside : {"/usr/lib/x86_64-linux-gnu", "/usr/lib64"}) {
    add(system_path(outside) / "libionic.so.1", inside / "libionic.so.1", "ro");
    for (const fs::path& plugin : list_folder(system_path(outside) / "libibverbs")) {
      if (plugin.filename().string().starts_with("libionic-"))
        add(plugin, inside / "libibverbs" / plugin.filename(), "ro");
    }
  }
  add(system_path("/etc/libibverbs.d/ionic.driver"), "/etc/libibverbs.d/ionic.driver", "ro");
}

}  // namespace evalbisect
