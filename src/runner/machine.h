#pragma once

#include <map>
#include <string>

namespace evalbisect {

struct MachineFacts {
  std::string hardware;                       // "8 x NVIDIA H200", or the CPU where there is no GPU.
  std::map<std::string, std::string> system;  // Kernel, distribution, CPU and drivers.
};

// Found out once per process.
const MachineFacts& this_machine();

// "amd" or "nvidia" by the device files, or empty.
std::string gpu_vendor();

}  // namespace evalbisect
