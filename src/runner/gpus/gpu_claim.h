#pragma once

#include <string>
#include <vector>

#include "runner/gpus/gpus.h"

namespace evalbisect {

bool is_busy(const Gpu& gpu, double busy_above);

// Idle GPUs that no other evalbisect on this machine can take, whoever runs it, while this lives.
class GpuClaim {
 public:
  // Takes the first `count` that are neither locked nor busy. If there are fewer it takes none, and says why.
  std::string take(const std::vector<Gpu>& visible, size_t count, double busy_above);

  const std::vector<Gpu>& gpus() const { return gpus_; }

  // Waits until their memory is back to where it was. Names the GPUs for which `seconds` were too few. A
  // signal ends the wait.
  std::string wait_for_release(double seconds) const;

 private:
  std::vector<Gpu> gpus_;
  std::vector<Fd> locks_;
};

}  // namespace evalbisect
