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

// Those that need the most GPUs first, which is the order in which they are placed.
std::vector<const Demand*> largest_first(const std::vector<Demand>& demands) {
  std::vector<const Demand*> servers;
  for (const Demand& demand : demands) {
    if (demand.is_server) servers.push_back(&demand);
  }
  std::ranges::stable_sort(servers, std::greater(), &Demand::gpus);
  return servers;
}

// What one launch has put on each host so far.
class Packing {
 public:
  Packing(const std::vector<Demand>& demands, size_t hosts)
      : hosts_(hosts), spread_(std::cmp_greater_equal(hosts, count_servers(demands))) {}

  // The hosts that it may go to, the emptiest first.
  std::vector<size_t> choices(const Demand& demand) const {
    std::vector<size_t> found;
    for (size_t index = 0; index < hosts_.size(); ++index) {
      const Strings& workers = hosts_[index].workers;
      const bool has_sibling = !demand.worker.empty() && std::ranges::count(workers, demand.worker) > 0;
      if (workers.empty() || (!spread_ && !has_sibling)) found.push_back(index);
    }
    std::ranges::stable_sort(
        found, {}, [&](size_t index) { return std::pair(gpus(index), hosts_[index].workers.size()); });
    return found;
  }

  void put(const Demand& demand, size_t host) {
    hosts_[host].gpus += demand.gpus;
    hosts_[host].workers.push_back(demand.worker);
  }

  int gpus(size_t host) const { return hosts_[host].gpus; }

 private:
  struct Load {
    int gpus = 0;
    Strings workers;
  };

  std::vector<Load> hosts_;
  bool spread_;
};

// The most GPUs that it takes of one host, where the hosts have so many each; nothing if it does not fit.
std::optional<int> pack(const std::vector<Demand>& demands, std::vector<int> offers) {
  std::ranges::sort(offers, std::greater());
  Packing packing(demands, offers.size());
  int most = 0;
  for (const Demand* demand : largest_first(demands)) {
    const std::vector<size_t> choices = packing.choices(*demand);
    const auto host = std::ranges::find_if(
        choices, [&](size_t index) { return packing.gpus(index) + demand->gpus <= offers[index]; });
    if (host == choices.end()) return std::nullopt;
    packing.put(*demand, *host);
    most = std::max(most, packing.gpus(*host));
  }
  return most;
}

std::optional<int> gpus_per_host(const std::vector<Demand>& demands, int hosts) {
  return pack(demands, std::vector(hosts, INT_MAX));
}

std::string describe_needs(const std::vector<Demand>& demands) {
  Strings wanted;
  for (const Demand& demand : demands) {
    if (demand.gpus > 0) wanted.push_back(fmt::format("{} needs {}", demand.name, demand.gpus));
  }
  return join(wanted, wanted.size() > 2 ? ", " : " and ");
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

Json claim_gpus(Placement::Seat& seat, const Demand& demand, const RunnerSettings& settings) {
  return seat.supervisor.ask("gpus", {{"count", demand.gpus},
                                      {"masks", demand.masks},
                                      {"busy_above", settings.busy_above},
                                      {"wait", settings.gpu_wait}});
}

// What would make a launch fit a host with so many GPUs; empty if nothing simple would.
std::string way_to_fit(const std::vector<Demand>& demands, int offer) {
  if (offer == 0) return "; to run without any, set runner.gpus to false";
  if (count_servers(demands) < 2 ||
      std::ranges::any_of(demands, [](const Demand& demand) { return !demand.worker.empty(); }))
    return "";
  return fmt::format("; to let the servers share, pass --set runner.share_gpus=true{}",
                     largest_first(demands)[0]->gpus > offer
                         ? fmt::format(" and lower each one's layout to {}", count_of(offer, "GPU"))
                         : "");
}

}  // namespace

FleetSize size_for(const RunnerSettings& settings, const std::vector<Demand>& demands) {
  const int nodes = settings.nodes.value_or(std::max(1, count_servers(demands)));
  return {nodes, gpus_per_host(demands, nodes).value_or(0)};
}

std::string lack_of_gpus(Fleet& fleet, const std::vector<Demand>& demands, const std::string& vendor) {
  const int hosts = static_cast<int>(fleet.members().size());
  if (!gpus_per_host(demands, hosts))
    return fmt::format("too few hosts: a worker spans more nodes than the runner's {}", hosts);
  if (describe_needs(demands).empty()) return "";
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
  if (pack(demands, offers)) return "";
  return fmt::format("too few GPUs: {}, but {}{}", describe_needs(demands), join(told, " and "),
                     way_to_fit(demands, std::ranges::max(offers)));
}

Strings room_for_launches(Fleet& fleet, const RunnerSettings& settings, const std::vector<Demand>& demands,
                          bool share) {
  const int hosts = static_cast<int>(fleet.members().size());
  const int each = std::clamp(count_servers(demands), 1, hosts);
  const int gpus = gpus_per_host(demands, hosts).value_or(0);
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
  holds_gpus_ = !describe_needs(demands).empty();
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

// Empty if every process has its seat; else what was in the way.
std::string Placement::try_to_place(const RunnerSettings& settings, const std::vector<Demand>& demands,
                                    const fs::path& logs) {
  std::vector<std::pair<int, Fleet::Member*>> by_load;
  for (Fleet::Member& member : fleet_->members()) {
    const bool preferred = std::ranges::count(demands, member.name(), &Demand::host) > 0;
    by_load.emplace_back(preferred ? -1 : member.servers.load(), &member);
  }
  std::ranges::stable_sort(by_load, {}, &std::pair<int, Fleet::Member*>::first);
  Packing packing(demands, by_load.size());
  for (const Demand* server : largest_first(demands)) {
    const Demand& demand = *server;
    Strings shortages;
    const std::vector<size_t> choices = packing.choices(demand);
    auto candidate = choices.begin();
    for (; candidate != choices.end(); ++candidate) {
      Seat& seat =
          seats_.emplace_back(demand.name, *by_load[*candidate].second, logs / (demand.name + ".log"));
      if (demand.gpus == 0) break;
      const Json reply = claim_gpus(seat, demand, settings);
      seat.mask = changes_from_json(json_at(reply, "mask"));
      seat.gpu_holder = &seat;
      if (!seat.mask.empty()) break;
      shortages.push_back(fmt::format("{} has {}", seat.member.host.label(), json_string(reply, "shortage")));
      seats_.pop_back();
    }
    if (candidate == choices.end())
      return fmt::format("{} needs {}, and {}", demand.name, demand.gpus, join(shortages, "; "));
    packing.put(demand, *candidate);
  }
  const Seat& first = seat(std::ranges::find(demands, true, &Demand::is_server)->name);
  for (const Demand& demand : demands) {
    if (demand.is_server) continue;
    Seat& seat = seats_.emplace_back(demand.name, first.member, logs / (demand.name + ".log"));
    if (!demand.shares_gpus || first.gpu_holder == nullptr) continue;
    claim_gpus(seat, demand, settings);  // It takes none, but so learns the devices that a container needs.
    std::tie(seat.mask, seat.gpu_holder) = std::tie(first.mask, first.gpu_holder);
  }
  return "";
}

Placement::Seat& Placement::seat(const std::string& name) {
  return *std::ranges::find(seats_, name, &Seat::name);
}

std::string Placement::trouble() {
  if (std::string ended = fleet_->trouble(); !ended.empty()) return ended;
  for (Seat& seat : seats_) {
    if (const std::string lost = seat.supervisor.trouble(); !lost.empty()) return seat.name + " " + lost;
  }
  return "";
}

}  // namespace evalbisect
