#include <fmt/format.h>
#include <unistd.h>

#include "runner/providers/container.h"

namespace evalbisect {
namespace {

// Starting an image's file directly needs FUSE, which many sites lack, so it is unpacked as Pyxis does it.
constexpr const char* kCreateAndStart = R"(
said=$(enroot create --name "$1" "$2" 2>&1) || { echo "$said"; exit 125; }
shift 2
exec enroot start "$@")";

// Takes the place of the image's entry point. Its arguments: the file that says that it ran, the folder to
// work in (else the image's own), and the command.
constexpr const char* kEntryScript = R"sh(: >"$1"
if [ -n "$2" ]; then cd "$2" || exit; else eval "$(grep -s '^cd ' /etc/rc)"; fi
shift 2
exec env "$@"
)sh";

std::string fstab_field(const std::string& path) { return replace_all(path, " ", "\\040"); }

// enroot has no daemon, and keeps the host's pids, network and devices: what runs in it is our own child.
class EnrootContainer : public Container {
 public:
  EnrootContainer(const ProcessSpec& spec, const std::vector<Gpu>& gpus, const std::string& token)
      : Container(spec, gpus, token), folder_(runtime_dir() / name_) {
    fs::create_directories(folder_);
    write_file(folder_ / "rc", kEntryScript);
    mounts_.add(folder_);
    // For a site that sets ENROOT_RESTRICT_DEV. NVIDIA's devices come by enroot's hook.
    for (const char* device : {"/dev/kfd", "/dev/dri", "/dev/infiniband"}) {
      if (!gpus_.empty()) mounts_.add(device);
    }
  }

  Command client() const override {
    Command client{{"sh", "-c", kCreateAndStart, "enroot", name_, spec_.image, "--root", "--rw", "--rc",
                    folder_ / "rc"}};
    const auto add = [&](const Strings& more) { std::ranges::copy(more, std::back_inserter(client.argv)); };
    const bool nvidia = !gpus_.empty() && gpus_[0].vendor == "nvidia";
    add({"--env", nvidia ? "NVIDIA_VISIBLE_DEVICES=all" : "NVIDIA_VISIBLE_DEVICES=void"});
    if (nvidia) add({"--env", "NVIDIA_DRIVER_CAPABILITIES=compute,utility"});
    for (const auto& [target, mount] : mounts_.by_target()) {
      add({"--mount", fmt::format("{}:{}:none:x-create=auto,rbind{}", fstab_field(mount.source),
                                  fstab_field(target), contains(mount.options, "ro") ? ",ro" : "")});
    }
    // enroot would strip a value's quotes and cut it at a newline, and cannot unset, so `env` does the rest.
    Strings settings;
    for (const auto& [name, value] : command_.env) {
      if (!value) {
        settings.insert(settings.begin(), {"-u", name});
      } else if (is_passed_by_name(name, *value)) {
        client.env[name] = value;
        add({"--env", name});
      } else {
        settings.push_back(name + "=" + *value);
      }
    }
    add(spec_.options);
    add({name_, folder_ / "started", command_.cwd});
    add(settings);
    add(command_.argv);
    return client;
  }

  Strings stop_command(int /*grace_seconds*/) const override { return {}; }

  Strings remove_command() const override {
    return {"sh", "-c", R"(enroot remove --force "$1"; rm -rf "$2")", "enroot", name_, folder_};
  }

  bool has_exited() const override { return fs::exists(folder_ / "started"); }

  std::vector<ProcessId> processes() const override { return descendants_of({getpid()}); }

 private:
  fs::path folder_;
};

}  // namespace

std::unique_ptr<Container> enroot_container(const ProcessSpec& spec, const std::vector<Gpu>& gpus,
                                            const std::string& token) {
  return std::make_unique<EnrootContainer>(spec, gpus, token);
}

}  // namespace evalbisect
