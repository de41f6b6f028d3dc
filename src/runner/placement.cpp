#include "runner/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "base/clock.h"
#include "base/interrupt.h"
#include "base/progress.h"
#include "runner/gpus/gpu_claim.h"
#include "runner/supervision/wire.h"

namespace evalbisect {
namespace {

int count_servers(const std::vector<Demand>& demands) {
  return static_cast<int>(std::ranges::count(demands, true, &Demand::is_server));
}

int gpus_per_host(const std::vector<Demand>& demands, int hosts) {
  int gpus = 0;
  for (const Demand& demand : demands)
    gpus = hosts < count_servers(demands) ? gpus + demand.gpus : std::max(gpus, demand.gpus);
  return gpus;
}

// By the recipe's own masks a role may see other GPUs than its host's supervisor does.
int count_visible(const MachineFacts& facts, const std::vector<Demand>& demands) {
  std::vector<std::string> ids;
  for (const Demand& demand : demands) {
    Environment environment = demand.masks;
    environment.insert(facts.variables.begin(), facts.variables.end());
    for (const Gpu& gpu : demand.gpus > 0 ? visible_gpus(facts.gpus, environment) : std::vector<Gpu>()) {
      if (std::ranges::count(ids, gpu.id) == 0) ids.push_back(gpu.id);
    }
  }
  return static_cast<int>(ids.size());
}

}  // namespace

FleetSize size_for(const RunnerSettings& settings, const std::vector<Demand>& demands) {
  const int nodes = settings.nodes.value_or(std::max(1, count_servers(demands)));
  return {nodes, gpus_per_host(demands, nodes)};
}

std::string lack_of_gpus(Fleet& fleet, const std::vector<Demand>& demands, const std::string& vendor) {
  const int hosts = static_cast<int>(fleet.members().size());
  std::vector<int> needs;  // For each host that the launch takes, the largest first.
  for (const Demand& demand : demands) {
    if (demand.gpus > 0) needs.push_back(demand.gpus);
  }
  if (needs.empty()) return "";
  if (hosts < count_servers(demands)) needs = {gpus_per_host(demands, hosts)};
  std::vector<int> offers;
  Strings told;
  for (const Fleet::Member& member : fleet.members()) {
    const std::vector<Gpu>& gpus = member.facts.gpus;
    if (!vendor.empty() && !gpus.empty() && gpus[0].vendor != vendor) {
      return fmt::format("the recipe is for {} GPUs, but {} has {}", vendor, member.host.label(),
                         member.facts.hardware);
    }
    offers.push_back(count_visible(member.facts, demands));
    told.push_back(
        fmt::format("{} has {}{}", member.host.label(), offers.back(),
                    offers.back() < std::ssize(gpus) ? fmt::format(" visible of {}", gpus.size()) : ""));
  }
  std::ranges::sort(needs, std::greater());
  std::ranges::sort(offers, std::greater());
  if (std::equal(needs.begin(), needs.end(), offers.begin(), std::less_equal())) return "";
  Strings wanted;
  for (const Demand& demand : demands) {
    if (demand.gpus > 0) wanted.push_back(fmt::format("{} needs {}", demand.role, demand.gpus));
  }
  return fmt::format("too few GPUs: {}, but {}{}", join(wanted, " and "), join(told, " and "),
                     offers[0] == 0 ? "; to run without any, set runner.gpus to false" : "");
}

Strings room_for_launches(Fleet& fleet, const RunnerSettings& settings, const std::vector<Demand>& demands,
                          bool share) {
  const int hosts = static_cast<int>(fleet.members().size());
  const int each = hosts >= count_servers(demands) ? std::max(1, count_servers(demands)) : 1;
  const int gpus = gpus_per_host(demands, hosts);
  std::multimap<int, std::string> by_turn;
  for (int first = 0; first + each <= hosts; first += each) {
    Strings names;
    int launches = gpus > 0 && share ? INT_MAX : 1;
    for (int host = first; host < first + each; ++host) {
      const MachineFacts& facts = fleet.members()[host].facts;
      names.push_back(fleet.members()[host].name());
      const auto idle = std::ranges::count_if(visible_gpus(facts.gpus, facts.variables), [&](const Gpu& gpu) {
        return !is_busy(gpu, settings.busy_above);
      });
      if (gpus > 0) launches = std::min(launches, static_cast<int>(idle) / gpus);
    }
    for (int turn = 0; turn < launches; ++turn) by_turn.emplace(turn, join(names, ", "));
  }
  Strings room;
  for (const auto& entry : by_turn) room.push_back(entry.second);
  return room;
}

Placement::Placement(std::shared_ptr<Fleet> fleet, const RunnerSettings& settings,
                     const std::vector<Demand>& demands, const fs::path& logs)
    : fleet_(std::move(fleet)) {
  const std::scoped_lock lock(fleet_->placing);
  for (double deadline = now() + settings.gpu_wait;;) {
    const int holders = fleet_->gpu_holders;
    const std::string shortage = try_to_place(settings, demands, logs);
    if (shortage.empty()) break;
    leave_seats();
    if (holders == 0 && now() >= deadline) throw std::runtime_error("the GPUs are busy: " + shortage);
    show_status("Waiting for GPUs: " + shortage);
    if (holders == 0) {
      pause_for(std::min(settings.remote() ? 5.0 : 1.0, deadline - now()));
      continue;
    }
    while (fleet_->gpu_holders == holders) pause_for(0.05);
    deadline = now() + settings.gpu_wait;
  }
  holds_gpus_ = gpus_per_host(demands, 1) > 0;
  if (holds_gpus_) ++fleet_->gpu_holders;
  for (Seat& seat : seats_) ++seat.member.servers;
}

Placement::~Placement() {
  for (Seat& seat : seats_) --seat.member.servers;
  leave_seats();
  if (holds_gpus_) --fleet_->gpu_holders;
}

void Placement::leave_seats() {
  for (Seat& seat : seats_) seat.supervisor.request_stop();
  seats_.clear();
}

// Empty if every role has its seat; else what was in the way.
std::string Placement::try_to_place(const RunnerSettings& settings, const std::vector<Demand>& demands,
                                    const fs::path& logs) {
  std::multimap<int, Fleet::Member*> by_load;
  for (Fleet::Member& member : fleet_->members()) {
    const bool preferred = std::ranges::count(demands, member.name(), &Demand::host) > 0;
    by_load.emplace(preferred ? -1 : member.servers.load(), &member);
  }
  const bool spread = std::ssize(by_load) >= count_servers(demands);
  for (const Demand& demand : demands) {
    const fs::path log = logs / (demand.role + ".log");
    if (!demand.is_server) {
      seats_.emplace_back(demand.role, seats_.front().member, log);
      continue;
    }
    Strings shortages;
    auto candidate = by_load.begin();
    for (; candidate != by_load.end(); ++candidate) {
      Seat& seat = seats_.emplace_back(demand.role, *candidate->second, log);
      if (demand.gpus == 0) break;
      const Json reply = seat.supervisor.ask("gpus", {{"count", demand.gpus},
                                                      {"masks", demand.masks},
                                                      {"busy_above", settings.busy_above},
                                                      {"wait", settings.gpu_wait}});
      seat.mask = changes_from_json(json_at(reply, "mask"));
      if (!seat.mask.empty()) break;
      shortages.push_back(fmt::format("{} has {}", seat.member.host.label(), json_string(reply, "shortage")));
      seats_.pop_back();
    }
    if (candidate == by_load.end())
      return fmt::format("{} needs {}, and {}", demand.role, demand.gpus, join(shortages, "; "));
    if (spread) by_load.erase(candidate);
  }
  return "";
}

Placement::Seat& Placement::seat(const std::string& role) {
  return *std::ranges::find(seats_, role, &Seat::role);
}

std::string Placement::trouble() {
  if (std::string ended = fleet_->trouble(); !ended.empty()) return ended;
  for (Seat& seat : seats_) {
    if (const std::string lost = seat.supervisor.trouble(); !lost.empty()) return seat.role + " " + lost;
  }
  return "";
}

}  // namespace evalbisect
