#include <fmt/format.h>

#include <charconv>
#include <map>

#include "base/json.h"
#include "base/process.h"
#include "runner/gpus/gpus.h"

namespace evalbisect {
namespace {

constexpr double kMib = 1 << 20;

// By KFD node, which is HIP's order and not that of the SMI tools.
using GpusByNode = std::map<int64_t, Gpu>;

// The tools' marketing names vary for one card, so the PCI device id names it.
std::string amd_name(uint64_t device, const std::string& target) {
  static const std::map<uint64_t, std::string> known{
      {0x74a0, "MI300A"}, {0x74a1, "MI300X"}, {0x74b5, "MI300X"}, {0x74a2, "MI308X"},
      {0x74a5, "MI325X"}, {0x74b9, "MI325X"}, {0x75a0, "MI350X"}, {0x75a3, "MI355X"}};
  return fmt::format("AMD {} ({})", known.contains(device) ? known.at(device) : fmt::format("{:#x}", device),
                     target);
}

// Decimal, or hex after "0x". 0 for anything else, such as "N/A".
uint64_t unsigned_value(std::string_view text) {
  text = trim(text);
  const bool hex = text.starts_with("0x");
  uint64_t value = 0;
  std::from_chars(text.data() + (hex ? 2 : 0), text.data() + text.size(), value, hex ? 16 : 10);
  return value;
}

std::string amd_uuid(uint64_t unique) { return unique == 0 ? "" : fmt::format("GPU-{:016x}", unique); }

GpusByNode gpus_from_kfd() {
  GpusByNode gpus;
  const auto number_in = [](const fs::path& file) {
    return unsigned_value(try_read_file(file).value_or(""));
  };
  std::error_code missing;
  for (const auto& node : fs::directory_iterator(system_path("/sys/class/kfd/kfd/topology/nodes"), missing)) {
    std::map<std::string, uint64_t> property;
    for (const std::string& line : split(try_read_file(node.path() / "properties").value_or(""), '\n')) {
      if (const Strings words = split(line, ' '); words.size() == 2)
        property[words[0]] = unsigned_value(words[1]);
    }
    const std::string render = fmt::format("renderD{}", property["drm_render_minor"]);
    // In a container the tree also lists the GPUs that were not passed in.
    if (property["simd_count"] == 0 || !fs::exists(system_path("/dev/dri/" + render))) continue;
    const fs::path memory = system_path("/sys/class/drm/" + render + "/device");
    const uint64_t target = property["gfx_target_version"];
    gpus[parse_int(node.path().filename().string()).value_or(0)] = {
        .name = amd_name(property["device_id"],
                         fmt::format("gfx{}{:x}{:x}", target / 10000, target / 100 % 100, target % 100)),
        .id = fmt::format("kfd-{}", number_in(node.path() / "gpu_id")),
        .uuid = amd_uuid(property["unique_id"]),
        .device = "/dev/dri/" + render,
        .total_mib = static_cast<double>(number_in(memory / "mem_info_vram_total")) / kMib,
        .used_mib = static_cast<double>(number_in(memory / "mem_info_vram_used")) / kMib};
  }
  return gpus;
}

Json tool_json(const Strings& argv) {
  const CommandResult result = run_command({argv});
  return result.status.ok() ? try_parse_json(result.output).value_or(Json()) : Json();
}

// By amd-smi's own index. Its versions differ in whether the array is wrapped.
std::map<int, Json> amd_smi_rows(const Strings& argv) {
  const Json reply = tool_json(argv);
  std::map<int, Json> rows;
  for (const Json& row : reply.is_array() ? reply : json_at(reply, "gpu_data")) {
    if (const auto index = json_number(row, "gpu")) rows[static_cast<int>(*index)] = row;
  }
  return rows;
}

GpusByNode gpus_from_amd_smi() {
  GpusByNode gpus;
  const auto listed = amd_smi_rows({"amd-smi", "list", "--json"});
  if (listed.empty()) return gpus;
  auto chips = amd_smi_rows({"amd-smi", "static", "--asic", "--json"});
  auto memory = amd_smi_rows({"amd-smi", "metric", "--mem-usage", "--json"});
  for (const auto& [index, row] : listed) {
    const auto kfd_id = json_number(row, "kfd_id");
    gpus[static_cast<int64_t>(json_number(row, "node_id").value_or(index))] = {
        .name = amd_name(unsigned_value(json_string(chips[index], "asic.device_id")),
                         json_string(chips[index], "asic.target_graphics_version")),
        .id = kfd_id ? fmt::format("kfd-{:.0f}", *kfd_id) : json_string(row, "bdf"),
        .uuid = json_string(row, "hip_uuid"),
        .total_mib = json_number(memory[index], "mem_usage.total_vram.value").value_or(0),
        .used_mib = json_number(memory[index], "mem_usage.used_vram.value").value_or(0)};
  }
  return gpus;
}

GpusByNode gpus_from_rocm_smi() {
  GpusByNode gpus;
  const Json reply = tool_json(
      {"rocm-smi", "--showproductname", "--showmeminfo", "vram", "--showuniqueid", "--showbus", "--json"});
  for (const auto& card : reply.items()) {
    if (!card.key().starts_with("card")) continue;
    std::map<std::string, std::string> field;  // The keys' case differs between versions.
    for (const auto& item : card.value().items()) {
      if (item.value().is_string()) field[lower(item.key())] = item.value().get<std::string>();
    }
    gpus[parse_int(field["node id"]).value_or(parse_int(card.key().substr(4)).value_or(0))] = {
        .name = amd_name(unsigned_value(field["card model"]), field["gfx version"]),
        .id = parse_int(field["guid"]) ? "kfd-" + field["guid"] : field["pci bus"],
        .uuid = amd_uuid(unsigned_value(field["unique id"])),
        .total_mib = parse_double(field["vram total memory (b)"]).value_or(0) / kMib,
        .used_mib = parse_double(field["vram total used memory (b)"]).value_or(0) / kMib};
  }
  return gpus;
}

}  // namespace

std::vector<Gpu> list_amd_gpus() {
  GpusByNode found = gpus_from_kfd();
  if (found.empty()) found = gpus_from_amd_smi();
  if (found.empty()) found = gpus_from_rocm_smi();
  const std::string driver = try_read_file(system_path("/sys/module/amdgpu/version")).value_or("");
  std::vector<Gpu> gpus;
  for (auto& [node, gpu] : found) {
    gpu.vendor = "amd";
    gpu.driver = trim(driver);
    gpus.push_back(std::move(gpu));
  }
  return gpus;
}

}  // namespace evalbisect
