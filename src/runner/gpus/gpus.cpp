#include "runner/gpus/gpus.h"

#include <algorithm>

#include "base/process.h"

namespace evalbisect {
namespace {

constexpr const char* kCudaMask = "CUDA_VISIBLE_DEVICES";
constexpr const char* kHipMask = "HIP_VISIBLE_DEVICES";
constexpr const char* kRocrMask = "ROCR_VISIBLE_DEVICES";

std::vector<Gpu> list_nvidia_gpus() {
  const CommandResult result =
      run_command({{"nvidia-smi", "--query-gpu=uuid,name,memory.total,memory.used,driver_version",
                    "--format=csv,noheader,nounits"}});
  std::vector<Gpu> gpus;
  for (const std::string& line : split(result.status.ok() ? result.output : "", '\n')) {
    Strings fields = split(line, ',');
    for (std::string& field : fields) field = std::string(trim(field));
    if (fields.size() != 5) continue;
    gpus.push_back({.vendor = "nvidia",
                    .name = fields[1],
                    .id = fields[0],
                    .uuid = fields[0],
                    .driver = fields[4],
                    .total_mib = parse_double(fields[2]).value_or(0),
                    .used_mib = parse_double(fields[3]).value_or(0)});
  }
  return gpus;
}

void number_from_zero(std::vector<Gpu>& gpus) {
  for (size_t i = 0; i < gpus.size(); ++i) gpus[i].mask_entry = std::to_string(i);
}

std::vector<Gpu> apply_mask(const std::vector<Gpu>& gpus, const std::string& mask) {
  std::vector<Gpu> chosen;
  for (const std::string& word : split(mask, ',')) {
    const std::string entry(trim(word));
    const auto found = std::ranges::find_if(gpus, [&](const Gpu& gpu) {
      return gpu.mask_entry == entry ||
             (entry.starts_with("GPU-") && lower(gpu.uuid).starts_with(lower(entry)));
    });
    if (found == gpus.end() && !entry.starts_with("MIG-")) break;
    // A MIG instance is not in the list, so its memory is unknown.
    Gpu gpu = found != gpus.end() ? *found : Gpu{"nvidia", "MIG instance", entry, entry};
    if (std::ranges::count(chosen, gpu.id, &Gpu::id) > 0) break;
    gpu.mask_entry = entry;
    chosen.push_back(std::move(gpu));
  }
  return chosen;
}

}  // namespace

fs::path system_path(const std::string& path) { return env_value("EVALBISECT_SYSROOT") + path; }

std::vector<Gpu> list_gpus() {
  std::vector<Gpu> gpus = list_nvidia_gpus();
  return gpus.empty() ? list_amd_gpus() : gpus;
}

std::vector<Gpu> visible_gpus(std::vector<Gpu> all, const Environment& environment) {
  if (all.empty()) return all;
  number_from_zero(all);
  if (all[0].vendor == "nvidia")
    return environment.contains(kCudaMask) ? apply_mask(all, environment.at(kCudaMask)) : all;
  // On AMD the upper mask counts within what the lower one leaves, and an empty one is as if unset.
  if (environment.contains(kRocrMask)) all = apply_mask(all, environment.at(kRocrMask));
  number_from_zero(all);
  for (const char* name : {kHipMask, kCudaMask}) {
    if (environment.contains(name) && !environment.at(name).empty())
      return apply_mask(all, environment.at(name));
  }
  return all;
}

EnvironmentChanges gpu_mask(const std::vector<Gpu>& gpus, const Environment& environment) {
  if (gpus.empty()) return {};
  Strings entries;
  std::ranges::transform(gpus, std::back_inserter(entries), &Gpu::mask_entry);
  EnvironmentChanges mask{{kCudaMask, join(entries, ",")}};
  if (gpus.at(0).vendor == "nvidia") {
    mask["CUDA_DEVICE_ORDER"] = "PCI_BUS_ID";  // nvidia-smi's order; CUDA's own is fastest first.
    return mask;
  }
  mask[kHipMask] = mask[kCudaMask];  // vLLM refuses two that differ.
  if (environment.contains(kRocrMask))
    mask[kRocrMask] = environment.at(kRocrMask);  // A container needs it too.
  return mask;
}

bool is_gpu_mask(const std::string& variable) {
  return variable == kCudaMask || variable == kHipMask || variable == kRocrMask;
}

}  // namespace evalbisect
