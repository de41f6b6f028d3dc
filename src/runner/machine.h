#pragma once

#include <map>
#include <string>
#include <vector>

#include "runner/gpus/gpus.h"

namespace evalbisect {

struct MachineFacts {
  std::string host;
  std::string hardware;                       // "8 x NVIDIA H200", or the CPU where there is no GPU.
  std::string kind;                           // The same without the count, which an allocation can limit.
  std::map<std::string, std::string> system;  // Kernel, distribution, CPU, drivers and RDMA devices.
  std::vector<Gpu> gpus;                      // All of them, whatever the masks say.
  Environment variables;                      // Those that engines are known to read, without secrets.
  Environment addresses;  // By interface. Also "ssh", which ssh came in on, and "default", of that route.
};

// Found out once per process.
const MachineFacts& this_machine();

// "amd" or "nvidia" by the device files, or empty.
std::string gpu_vendor();

}  // namespace evalbisect
