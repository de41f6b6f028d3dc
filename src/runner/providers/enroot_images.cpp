#include "runner/providers/enroot_images.h"

#include "base/hash.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

// Given the link that stands for a name, and its URI. Each file is named by its hash; four are 120 GB.
constexpr const char* kImportScript = R"sh(set -e
mkdir -p "${1%/*}"
cd "${1%/*}"
aside=$(mktemp -d import.XXXXXX)
trap 'rm -rf "$aside"' EXIT
trap 'exit 143' TERM
enroot import --output "$aside/image" "$2"
sum=$(sha256sum <"$aside/image")
mv "$aside/image" "${sum%% *}.sqsh"
ln -sfn "${sum%% *}.sqsh" "$1"
ls -t -- *.sqsh | tail -n +5 | xargs rm -f --
find . -maxdepth 1 -name 'import.*' -mtime +0 -exec rm -rf {} +)sh";

fs::path import_link(const std::string& name) { return cache_dir() / "images" / sha256(name).substr(0, 24); }

// In the form that every release of enroot reads: docker://[REGISTRY#]NAME[:TAG], with a digest as the tag.
std::string enroot_uri(const std::string& name) {
  static const Pattern registry(R"(^([^/]*[.:][^/]*|localhost)/)");
  static const Pattern digest(R"((?::[^:/@]*)?@)");
  const std::string rest = digest.replace(name.starts_with("docker.io/") ? name.substr(10) : name, ":");
  return "docker://" + registry.replace(rest, "\\1#");
}

}  // namespace

std::optional<Image> find_enroot_image(Supervised& supervisor, const std::string& name,
                                       const std::string& digest) {
  const auto output = [&](const Strings& argv) { return std::string(trim(supervisor.run(argv).output)); };
  const fs::path wanted =
      is_squash_file(name) ? fs::path(name)
      : digest.empty()     ? import_link(name)
                       : import_link(name).replace_filename(digest.substr(digest.find(':') + 1) + ".sqsh");
  Image image{{"enroot"}, output({"readlink", "-e", wanted})};
  if (image.id.empty()) return std::nullopt;
  image.from_registry = !is_squash_file(name);
  if (image.from_registry) supervisor.run({"touch", "-c", image.id});
  // Reading the user's file would take minutes at each command.
  image.digest = "sha256:" + (image.from_registry ? fs::path(image.id).stem().string()
                                                  : sha256(output({"stat", "-c", "%s %Y %n", image.id})));
  static const Pattern label(R"((?m)^# org\.opencontainers\.image\.revision (\S+))");
  const std::string script = output({"unsquashfs", "-cat", image.id, "etc/rc"});
  if (const auto match = label.find(script)) image.revision = match->at(1);
  return digest.empty() || digest == image.digest ? std::optional(image) : std::nullopt;
}

Strings enroot_import_command(const std::string& name) {
  return {"sh", "-c", kImportScript, "enroot", import_link(name), enroot_uri(name)};
}

}  // namespace evalbisect
