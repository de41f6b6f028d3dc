#include "runner/machine.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/process.h"

namespace evalbisect {
namespace {

std::string value_in_file(const fs::path& path, const std::string& pattern) {
  const std::string text = try_read_file(path).value_or("");
  const auto match = Pattern("(?m)" + pattern).find(text);
  return match ? std::string(trim(match->at(1))) : "";
}

Strings nvidia_gpu_names() {
  Strings names;
  const CommandResult result = run_command({{"nvidia-smi", "--query-gpu=name", "--format=csv,noheader"}});
  if (result.status.ok() && !trim(result.output).empty()) names = split(trim(result.output), '\n');
  return names;
}

Strings amd_gpu_names() {
  Strings names;
  std::error_code missing;
  for (const auto& node : fs::directory_iterator("/sys/class/kfd/kfd/topology/nodes", missing)) {
    const auto device = parse_int(value_in_file(node.path() / "properties", R"(^device_id (\d+))"));
    if (device > 0) names.push_back(fmt::format("AMD {:#x}", *device));
  }
  return names;
}

MachineFacts describe_machine() {
  MachineFacts facts;
  facts.system = {{"kernel", value_in_file("/proc/sys/kernel/osrelease", "(.+)")},
                  {"distribution", value_in_file("/etc/os-release", R"(^PRETTY_NAME="?([^"\n]+))")},
                  {"cpu", value_in_file("/proc/cpuinfo", R"(^model name\s*:(.+))")},
                  {"nvidia_driver", value_in_file("/sys/module/nvidia/version", "(.+)")},
                  {"amdgpu_driver", value_in_file("/sys/module/amdgpu/version", "(.+)")},
                  {"rocm", value_in_file("/opt/rocm/.info/version", "(.+)")}};
  const std::string vendor = gpu_vendor();
  const Strings gpus = vendor == "nvidia" ? nvidia_gpu_names()
                       : vendor == "amd"  ? amd_gpu_names()
                                          : Strings{};
  facts.hardware = gpus.empty() ? facts.system["cpu"] : fmt::format("{} x {}", gpus.size(), gpus[0]);
  std::erase_if(facts.system, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

}  // namespace

const MachineFacts& this_machine() {
  static const MachineFacts facts = describe_machine();
  return facts;
}

std::string gpu_vendor() {
  return fs::exists("/dev/nvidiactl") ? "nvidia" : fs::exists("/dev/kfd") ? "amd" : "";
}

}  // namespace evalbisect
