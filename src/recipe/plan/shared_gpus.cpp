#include "recipe/plan/shared_gpus.h"

#include <fmt/format.h>

#include <cmath>

namespace evalbisect {
namespace {

// Of a GPU, for the weights and caches of all its servers. Their contexts and graphs need the rest.
constexpr double kSharedMemory = 0.8;

// A smaller fraction of the recipe's own stays.
void limit_fraction(PlannedProcess& process, const std::string& flag, double fraction) {
  const Position from{"runner.share_gpus"};
  const std::string value = fmt::format("{:g}", std::floor(fraction * 1000 + 1e-6) / 1000);
  const auto use = find_flag(process.argv(), {flag});
  if (use && parse_double(use->value).value_or(1) <= fraction) return;
  if (use && !use->value.empty()) {
    const bool joined = contains(process.arguments[use->index].text, "=");
    process.arguments[use->index + (joined ? 0 : 1)] = {joined ? flag + "=" + value : value, from};
  } else {
    process.arguments.insert(process.arguments.end(), {{flag, from}, {value, from}});
  }
}

}  // namespace

void share_gpus(const Experiment& experiment, Plan& plan) {
  const SharedGpu& rules = experiment.engine.shared_gpu;
  const auto servers = static_cast<double>(std::ranges::distance(plan.workers()));
  int earlier = 0;
  for (PlannedProcess& process : plan.processes) {
    if (process.node > 0) {
      throw InputError(
          experiment.service(process.role).command[0].from,
          fmt::format("runner.share_gpus puts every server on one host, but {} spans nodes", process.role));
    }
    if (process.kind == Service::Kind::kRouter) process.turn = earlier;
    if (!process.is_server()) continue;
    const double part = kSharedMemory / servers;
    if (servers > 1 && !rules.memory_flag.empty())
      limit_fraction(process, rules.memory_flag, rules.of_free_memory ? part / (1 - earlier * part) : part);
    process.turn = ++earlier;
  }
}

}  // namespace evalbisect
