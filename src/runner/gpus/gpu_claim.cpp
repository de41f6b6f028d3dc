#include "runner/gpus/gpu_claim.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/clock.h"
#include "base/interrupt.h"
#include "runner/ports.h"

namespace evalbisect {
namespace {

// A display holds less of a GPU than this share. It is there for every commit, and so explains no failure.
constexpr double kNeighbourShare = 0.05;
constexpr double kSteadySeconds = 3;  // Memory that has not fallen for this long is not a dead server's.

bool has_grown(const Gpu& then, const Gpu& gpu) { return gpu.used_mib > then.used_mib + kLeastGpuMib; }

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

std::vector<std::pair<Gpu, Gpu>> GpuClaim::then_and_now() const {
  std::vector<std::pair<Gpu, Gpu>> pairs;
  for (const Gpu& gpu : gpus_.empty() ? gpus_ : list_gpus()) {
    const auto then = std::ranges::find(gpus_, gpu.id, &Gpu::id);
    if (then != gpus_.end()) pairs.emplace_back(*then, gpu);
  }
  return pairs;
}

std::optional<double> GpuClaim::growth_mib() const {
  std::optional<double> growth;
  for (const auto& [then, gpu] : then_and_now()) {
    if (gpu.total_mib > 0) growth = growth.value_or(0) + gpu.used_mib - then.used_mib;
  }
  return growth;
}

std::string GpuClaim::held_by_others(double seconds) const {
  double least = HUGE_VAL;
  double fell_at = 0;
  for (const double deadline = now() + seconds;; pause_for(0.25)) {
    Strings held;
    double used = 0;
    for (const auto& [then, gpu] : then_and_now()) {
      used += gpu.used_mib;
      if (has_grown(then, gpu) || is_busy(gpu, kNeighbourShare))
        held.push_back(memory_in_use(gpu, then.mask_entry));
    }
    if (used < least - kLeastGpuMib) std::tie(least, fell_at) = std::pair(used, now());
    if (held.empty() || now() >= std::min(deadline, fell_at + kSteadySeconds)) return join(held, ", ");
  }
}

std::string GpuClaim::wait_for_release(double seconds) const {
  if (gpus_.empty()) return "";
  try {
    for (const double deadline = now() + seconds;; pause_for(0.25)) {
      Strings held;
      for (const auto& [then, gpu] : then_and_now()) {
        if (has_grown(then, gpu)) held.push_back(memory_in_use(gpu, then.mask_entry));
      }
      if (held.empty() || now() >= deadline) return join(held, ", ");
    }
  } catch (const Interrupted&) {
    return "";
  }
}

}  // namespace evalbisect
