#include "runner/providers/images.h"

#include <fmt/format.h>

#include <map>

#include "base/pattern.h"
#include "base/progress.h"
#include "runner/providers/enroot_images.h"

namespace evalbisect {
namespace {

constexpr double kPullSeconds = 2 * 3600;  // Images of 30 GB are common.

struct ImagePins {
  std::mutex mutex;
  std::map<std::string, Image> by_name;
};

ImagePins& image_pins() {
  static ImagePins pins;
  return pins;
}

// A name without its tag or digest. A colon before the last slash is a registry's port.
std::string repository_of(const std::string& name) {
  const std::string bare = name.substr(0, name.find('@'));
  return bare.substr(0, bare.find(':', bare.rfind('/') + 1));
}

// The images of one host.
class ImageStore {
 public:
  ImageStore(const Host& host, const RunnerSettings& settings, const std::string& name)
      : settings_(settings), supervisor_(host) {
    const Strings usual = is_squash_file(name) ? Strings{"enroot"} : Strings{"docker", "podman", "enroot"};
    Strings complaints;
    for (const std::string& program : settings.container == "auto" ? usual : Strings{settings.container}) {
      runtime_ = {program};
      runtime_.insert(runtime_.end(), settings.container_options.begin(), settings.container_options.end());
      const CommandResult result =
          supervisor_.run(is_enroot() ? Strings{"enroot", "version"} : command({"ps", "--quiet"}));
      if (result.status.ok()) return;
      complaints.push_back(result.error.substr(0, result.error.find('\n')));
    }
    throw std::runtime_error(fmt::format(
        "the recipe names an image, but no container runtime works on {} ({}); to run without the "
        "image, set runner.container to none",
        host.label(), join(complaints, "; ")));
  }

  Image resolve(const std::string& name) {
    if (is_enroot() && is_squash_file(name)) {
      if (const std::optional<Image> file = inspect(name)) return *file;
      throw NoSuchImage(fmt::format("{} has no file {}", supervisor_.host().label(), name));
    }
    std::optional<Image> image = settings_.pull == "always" ? std::nullopt : inspect(name);
    if (image && (settings_.pull != "newer" || contains(name, "@") || name == image->id)) return *image;
    try {
      // Pulling the name of a local build could replace it with a stranger's image.
      if (image && !image->from_registry) throw std::runtime_error("it came from no registry");
      pull(name);
    } catch (const std::runtime_error& error) {
      if (!image) throw;
      image->note = fmt::format("{} is the copy on {}, {:.19}, not checked for a newer one: {}", name,
                                supervisor_.host().label(), image->digest, error.what());
      return *image;
    }
    image = inspect(name);
    if (!image) throw std::runtime_error(fmt::format("{} is missing after it was pulled", name));
    return *image;
  }

  Image match(const std::string& name, const Image& pin) {
    if (is_enroot()) {
      std::optional<Image> image = find_enroot_image(supervisor_, name, pin.digest);
      if (!image) {
        throw std::runtime_error(fmt::format(
            "{} is held at one digest, but {} does not have that file; with enroot, the hosts must share {}",
            name, supervisor_.host().label(), is_squash_file(name) ? "it" : "EVALBISECT_CACHE"));
      }
      image->note = pin.note;
      return *image;
    }
    const std::string by_digest = repository_of(name) + "@" + pin.digest;
    std::optional<Image> image = inspect(pin.id.empty() ? id_with_digest(pin.digest) : pin.id);
    if (!image) image = inspect(by_digest);
    try {
      if (!image) image = resolve(by_digest);
    } catch (const NoSuchImage& missing) {  // It did exist, so this says nothing about a commit.
      throw std::runtime_error(fmt::format("{} is held at one digest, but {}", name, missing.what()));
    }
    image->digest = pin.digest;
    image->note = pin.note;
    return *image;
  }

 private:
  bool is_enroot() const { return runtime_[0] == "enroot"; }

  Strings command(const Strings& arguments) const {
    Strings words = runtime_;
    words.insert(words.end(), arguments.begin(), arguments.end());
    return words;
  }

  // An image whose tag has moved on has no name left to find it by. A digest that is not listed may be an id.
  std::string id_with_digest(const std::string& digest) {
    const Strings list{"images", "--all", "--no-trunc", "--digests", "--format", "{{.ID}} {{.Digest}}"};
    for (const std::string& line : split(supervisor_.run(command(list)).output, '\n')) {
      if (line.ends_with(" " + digest)) return line.substr(0, line.find(' '));
    }
    return digest;
  }

  std::optional<Image> inspect(const std::string& reference) {
    if (is_enroot()) return find_enroot_image(supervisor_, reference);
    static const Pattern absent("(?i)no such (image|object)|image not known|failed to find image");
    const CommandResult result = supervisor_.run(command({"image", "inspect", reference}));
    if (!result.status.ok() && absent.found_in(result.error)) return std::nullopt;
    const Json found = json_at(try_parse_json(result.output).value_or(Json()), "0");
    Image image{runtime_, json_string(found, "Id")};
    if (image.id.empty())
      throw std::runtime_error(fmt::format("cannot inspect {}: {}", reference, trim(result.error)));
    image.digest = image.id.starts_with("sha256:") ? image.id : "sha256:" + image.id;
    for (const Json& entry : json_at(found, "RepoDigests")) {
      const Strings parts = split(entry.get<std::string>(), '@');
      if (!parts.at(0).ends_with(repository_of(reference))) continue;
      image.digest = parts.back();
      image.from_registry = !parts[0].starts_with("localhost/");
      break;
    }
    // An image that has lost its tag lists no digest, but is still found by one.
    if (const size_t at = reference.find('@'); at != std::string::npos)
      image.digest = reference.substr(at + 1);
    const Json& labels = json_at(found, "Config.Labels");
    for (const char* label : {"org.label-schema.vcs-ref", "org.opencontainers.image.revision"}) {
      if (labels.contains(label)) image.revision = labels.at(label).get<std::string>();
    }
    return image;
  }

  void pull(const std::string& reference) const {
    // "denied" is not among them: a registry also says that when the login has expired.
    static const Pattern unknown(
        "(?i)manifest unknown|name unknown|manifest for \\S+ not found|(?m:: not found$)|"
        "/manifests/\\S+ returned error code: 404");
    const Host& host = supervisor_.host();
    if (settings_.pull == "never")
      throw NoSuchImage(fmt::format("{} has no image {}, and runner.pull is never", host.label(), reference));
    say(fmt::format("Pulling {} on {}", reference, host.label()));
    Supervised pulling({.command = {is_enroot() ? enroot_import_command(reference)
                                                : command({"pull", "--quiet", reference})}},
                       {}, host);
    const std::optional<Ending>& ending = pulling.wait(kPullSeconds);
    if (ending && ending->cause == Ending::Cause::kExited && ending->status.ok()) return;
    if (ending && ending->status.code != 127 && unknown.found_in(pulling.output()))
      throw NoSuchImage(fmt::format("the image {} does not exist: {}", reference, pulling.last_line()));
    throw std::runtime_error(fmt::format("cannot pull {} on {}: the pull {}: {}", reference, host.label(),
                                         ending ? ending->reason : "ran out of time", pulling.last_line()));
  }

  const RunnerSettings& settings_;
  Supervised supervisor_;
  Strings runtime_;
};

}  // namespace

Image provide_image(const Host& host, const RunnerSettings& settings, const std::string& name) {
  if (name.starts_with('-')) throw InputError(fmt::format("'{}' is not the name of an image", name));
  ImageStore store(host, settings, name);
  ImagePins& pins = image_pins();
  std::unique_lock lock(pins.mutex);
  if (!pins.by_name.contains(name)) {
    lock.unlock();  // Other images need not wait for this pull.
    const Image image = store.resolve(name);
    lock.lock();
    if (pins.by_name.emplace(name, image).second) return image;
  }
  const Image pin = pins.by_name.at(name);
  lock.unlock();
  return store.match(name, pin);
}

void hold_image(const std::string& name, const std::string& digest) {
  ImagePins& pins = image_pins();
  const std::scoped_lock lock(pins.mutex);
  if (!name.empty() && !digest.empty()) pins.by_name[name] = {.digest = digest};
}

}  // namespace evalbisect
