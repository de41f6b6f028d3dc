#pragma once

#include <string>
#include <vector>

#include "base/environment.h"
#include "base/text.h"

namespace evalbisect {

struct Gpu {
  std::string vendor;  // amd or nvidia
  std::string name;
  std::string id;      // The same for every process on the machine.
  std::string uuid;    // As a mask may spell it; empty if unknown.
  std::string device;  // AMD's render node, if known.
  std::string driver;
  double total_mib = 0, used_mib = 0;  // 0 where the driver does not say.
  std::string mask_entry;              // What selects it in a child's mask; set by visible_gpus().
};

// This machine's GPUs in the order that CUDA or HIP numbers them, whatever the masks say.
std::vector<Gpu> list_gpus();

// Those of `all` that a process with this environment may use. As in the drivers, an entry that names no GPU
// ends a mask.
std::vector<Gpu> visible_gpus(std::vector<Gpu> all, const Environment& environment);

// The variables that confine a child of a process with this environment to some of its visible GPUs.
EnvironmentChanges gpu_mask(const std::vector<Gpu>& gpus, const Environment& environment);

bool is_gpu_mask(const std::string& variable);

// A path in /sys or /dev, below EVALBISECT_SYSROOT if that is set.
fs::path system_path(const std::string& path);

// From the kernel's KFD topology, else amd-smi, else rocm-smi.
std::vector<Gpu> list_amd_gpus();

}  // namespace evalbisect
