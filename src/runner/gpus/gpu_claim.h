#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runner/gpus/gpus.h"

namespace evalbisect {

constexpr double kLeastGpuMib = 128;  // Less than any process's context.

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

  // How much more of their memory is in use than when they were taken; nothing if the driver does not say.
  std::optional<double> growth_mib() const;

  // Once the launch's own processes are gone: names the GPUs of whose memory someone else holds enough to
  // matter. It waits up to `seconds`, for as long as memory is coming back. Throws Interrupted.
  std::string held_by_others(double seconds) const;

 private:
  // Each as it was when taken, and as it is now.
  std::vector<std::pair<Gpu, Gpu>> then_and_now() const;

  std::vector<Gpu> gpus_;
  std::vector<Fd> locks_;
};

}  // namespace evalbisect
