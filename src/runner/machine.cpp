#include "runner/machine.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <ifaddrs.h>

#include <algorithm>
#include <array>

#include "base/pattern.h"
#include "base/secrets.h"

namespace evalbisect {
namespace {

std::string value_in_file(const fs::path& path, const std::string& pattern = "(.+)") {
  const std::string text = try_read_file(path).value_or("");
  const auto match = Pattern("(?m)" + pattern).find(text);
  return match ? std::string(trim(match->at(1))) : "";
}

bool engines_read(const std::string& variable) {
  static const Pattern known(
      "^(?:(?:AITER|AMD|CUDA|FLASHINFER|GGML|GLOO|HIP|HSA|LLAMA|MC|MORI|NCCL|NIXL|OMP|PYTORCH|RCCL|ROCM|ROCR|"
      "SGL|SGLANG|TORCH|TRITON|UCX|VLLM)_|(?:LD_LIBRARY_PATH|LD_PRELOAD|PYTHONPATH)$)");
  return known.found_in(variable) && !is_secret_name(variable);
}

std::string rdma_devices() {
  Strings devices;
  std::error_code missing;
  for (const auto& device : fs::directory_iterator(system_path("/sys/class/infiniband"), missing)) {
    devices.push_back(fmt::format("{} ({}, {} Gb/s)", device.path().filename().string(),
                                  lower(value_in_file(device.path() / "ports/1/state", R"((\w+)$)")),
                                  value_in_file(device.path() / "ports/1/rate", R"(^([\d.]+))")));
  }
  std::ranges::sort(devices);
  return join(devices, ", ");
}

Environment network_addresses() {
  Environment addresses;
  if (const Strings ends = split(env_value("SSH_CONNECTION"), ' '); ends.size() == 4)
    addresses["ssh"] = ends[2];
  ifaddrs* list = nullptr;
  if (getifaddrs(&list) != 0) return addresses;
  for (const ifaddrs* entry = list; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_addr->sa_family != AF_INET) continue;
    std::array<char, INET_ADDRSTRLEN> text{};
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(entry->ifa_addr)->sin_addr, text.data(),
              text.size());
    addresses.emplace(entry->ifa_name, text.data());
  }
  freeifaddrs(list);
  const std::string outward = value_in_file("/proc/net/route", R"(^(\S+)\t0{8}\t(?:\S+\t){5}0{8}\t)");
  if (addresses.contains(outward)) addresses["default"] = addresses.at(outward);
  return addresses;
}

MachineFacts describe_machine() {
  MachineFacts facts{.host = host_name(), .gpus = list_gpus(), .addresses = network_addresses()};
  facts.system = {{"kernel", value_in_file("/proc/sys/kernel/osrelease")},
                  {"distribution", value_in_file("/etc/os-release", R"(^PRETTY_NAME="?([^"\n]+))")},
                  {"cpu", value_in_file("/proc/cpuinfo", R"(^model name\s*:(.+))")},
                  {"rocm", value_in_file(system_path("/opt/rocm/.info/version"))},
                  {"rdma", rdma_devices()}};
  facts.hardware = facts.kind = facts.system["cpu"];
  if (!facts.gpus.empty()) {
    const Gpu& gpu = facts.gpus[0];
    facts.kind = gpu.name;
    facts.hardware = fmt::format("{} x {}", facts.gpus.size(), gpu.name);
    facts.system[gpu.vendor == "amd" ? "amdgpu_driver" : "nvidia_driver"] = gpu.driver;
  }
  std::erase_if(facts.system, [](const auto& fact) { return fact.second.empty(); });
  for (const auto& [name, value] : current_environment()) {
    if (engines_read(name)) facts.variables[name] = is_gpu_mask(name) ? value : redact_variable(name, value);
  }
  return facts;
}

}  // namespace

const MachineFacts& this_machine() {
  static const MachineFacts facts = describe_machine();
  return facts;
}

std::string gpu_vendor() {
  return fs::exists(system_path("/dev/nvidiactl")) ? "nvidia"
         : fs::exists(system_path("/dev/kfd"))     ? "amd"
                                                   : "";
}

}  // namespace evalbisect
