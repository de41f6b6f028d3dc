#include "runner/gpus/gpu_claim.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/interrupt.h"
#include "runner/ports.h"

namespace evalbisect {
namespace {

constexpr double kReleaseSlackMib = 128;  // Less than any process's context.

std::string memory_in_use(const Gpu& gpu, const std::string& entry) {
  return fmt::format("GPU {} has {:.0f} of {:.0f} MiB in use", entry, gpu.used_mib, gpu.total_mib);
}

}  // namespace

bool is_busy(const Gpu& gpu, double busy_above) {
  return gpu.total_mib > 0 && gpu.used_mib > busy_above * gpu.total_mib;
}

std::string GpuClaim::take(const std::vector<Gpu>& visible, size_t count, double busy_above) {
  Strings obstacles;
  for (const Gpu& gpu : visible) {
    if (gpus_.size() == count) break;
    Fd lock = claim_name("gpu-" + gpu.id);
    if (!lock) {
      obstacles.push_back(fmt::format("GPU {} is locked by an evalbisect", gpu.mask_entry));
    } else if (is_busy(gpu, busy_above)) {
      obstacles.push_back(memory_in_use(gpu, gpu.mask_entry));
    } else {
      gpus_.push_back(gpu);
      locks_.push_back(std::move(lock));
    }
  }
  if (gpus_.size() == count) return "";
  const size_t free = gpus_.size();
  gpus_.clear();
  locks_.clear();
  return fmt::format("{} of {} free{}{}", free, count_of(visible.size(), "visible GPU"),
                     obstacles.empty() ? "" : ": ", join(obstacles, ", "));
}

std::string GpuClaim::wait_for_release(double seconds) const {
  if (gpus_.empty()) return "";
  try {
    for (const double deadline = now() + seconds;; pause_for(0.25)) {
      Strings held;
      for (const Gpu& gpu : list_gpus()) {
        const auto before = std::ranges::find(gpus_, gpu.id, &Gpu::id);
        if (before != gpus_.end() && gpu.used_mib > before->used_mib + kReleaseSlackMib)
          held.push_back(memory_in_use(gpu, before->mask_entry));
      }
      if (held.empty() || now() >= deadline) return join(held, ", ");
    }
  } catch (const Interrupted&) {
    return "";
  }
}

}  // namespace evalbisect
