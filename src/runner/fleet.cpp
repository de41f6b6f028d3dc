#include "runner/fleet.h"

#include <fmt/format.h>

#include <list>
#include <map>
#include <set>

#include "base/pattern.h"
#include "runner/supervision/wire.h"

namespace evalbisect {
namespace {

struct FleetRegistry {
  struct Entry {
    FleetSize size;  // The largest that was asked for.
    std::shared_ptr<Fleet> fleet;
  };

  Entry& grow(const RunnerSettings& settings, FleetSize size) {
    const Json key{settings.ssh,        settings.ssh_options, settings.slurm,     settings.slurm_options,
                   settings.evalbisect, settings.interface,   settings.lost_after};
    Entry& entry = entries[dump_json(key)];
    entry.size = {std::max(entry.size.nodes, size.nodes),
                  std::max(entry.size.gpus_per_node, size.gpus_per_node)};
    return entry;
  }

  std::mutex mutex;
  std::map<std::string, Entry> entries;
};

FleetRegistry& fleet_registry() {
  static FleetRegistry registry;
  return registry;
}

bool is_loopback(const std::string& address) { return address.starts_with("127.") || address == "::1"; }

// A node's name may resolve to nothing here, or to a public address that is translated on the way to it.
bool can_listen_on(Supervised& scout, const std::string& address) {
  static const Pattern numeric(R"(^[\d.]+$|:)");
  return numeric.found_in(address) && address != "0.0.0.0" && address != "::" &&
         scout.ask("port", {{"host", address}, {"port", 0}}).get<std::string>().empty();
}

// For a host whose address its peers cannot use: the one on its route to a peer, else on its default route,
// else its only one.
std::string outward_address(Supervised& scout, const MachineFacts& facts, const std::string& peer) {
  std::string routed = peer.empty() ? "" : scout.ask("route", {{"to", peer}}).get<std::string>();
  if (!routed.empty() && !is_loopback(routed)) return routed;
  std::set<std::string> outward;
  for (const auto& [name, address] : facts.addresses) {
    if (is_loopback(address)) continue;
    if (name == "default") return address;
    outward.insert(address);
  }
  return outward.size() == 1 ? *outward.begin() : "";
}

// Loopback does only while all the hosts are one machine. Debian gives a machine's own name 127.0.1.1.
void make_reachable(std::deque<Fleet::Member>& members, std::list<Supervised>& scouts) {
  std::string peer;
  bool one_machine = true;
  auto scout = scouts.begin();
  for (Fleet::Member& member : members) {
    if (!can_listen_on(*scout++, member.address)) member.address.clear();
    if (!member.address.empty() && !is_loopback(member.address)) peer = member.address;
    one_machine = one_machine && member.facts.host == members[0].facts.host;
  }
  one_machine = one_machine && peer.empty();
  scout = scouts.begin();
  for (Fleet::Member& member : members) {
    Supervised& own = *scout++;
    const bool works = !member.address.empty() && (one_machine || !is_loopback(member.address));
    if (works && member.address != "127.0.1.1") continue;
    const std::string outward = outward_address(own, member.facts, peer);
    if (!outward.empty() || !works) member.address = outward;
  }
}

}  // namespace

Fleet::Fleet(const RunnerSettings& settings, FleetSize size) {
  if (!settings.remote()) {
    members_.emplace_back().facts = this_machine();
    return;
  }
  if (settings.slurm) {
    allocation_ = std::make_unique<Allocation>(settings, size);
    for (const auto& [host, address] : allocation_->nodes()) {
      Member& member = members_.emplace_back();
      member.host = host;
      member.address = address;
    }
  }
  for (const std::string& name : settings.ssh) members_.emplace_back().host = ssh_host(settings, name);
  std::list<Supervised> scouts;  // They connect side by side.
  for (const Member& member : members_) scouts.emplace_back(member.host);
  auto scout = scouts.begin();
  for (Member& member : members_) {
    member.facts = facts_from_json((scout++)->ask("machine"));
    const auto named = member.facts.addresses.find(settings.interface.empty() ? "ssh" : settings.interface);
    if (!settings.interface.empty() || member.address.empty())
      member.address = named == member.facts.addresses.end() ? "" : named->second;
  }
  if (settings.interface.empty()) make_reachable(members_, scouts);
  for (const Member& member : members_) {
    if (member.address.empty()) {
      throw std::runtime_error(
          fmt::format("found no address for {} that its peers can reach; runner.interface must name an "
                      "interface that has one there",
                      member.host.name));
    }
  }
}

std::string Fleet::kind() const {
  std::set<std::string> kinds;
  for (const Member& member : members_) kinds.insert(member.facts.kind);
  return join({kinds.begin(), kinds.end()}, " + ");
}

std::shared_ptr<Fleet> open_fleet(const RunnerSettings& settings, FleetSize size) {
  FleetRegistry& registry = fleet_registry();
  const std::scoped_lock lock(registry.mutex);
  FleetRegistry::Entry& entry = registry.grow(settings, size);
  if (entry.fleet && entry.fleet->suits(size) && entry.fleet->trouble().empty()) return entry.fleet;
  entry.fleet.reset();
  for (auto& [key, other] : registry.entries) {  // Else the new job could queue behind one of our own.
    if (settings.slurm && other.fleet.use_count() == 1) other.fleet.reset();
  }
  entry.fleet = std::make_shared<Fleet>(settings, entry.size);
  return entry.fleet;
}

void expect_launch(const RunnerSettings& settings, FleetSize size) {
  FleetRegistry& registry = fleet_registry();
  const std::scoped_lock lock(registry.mutex);
  registry.grow(settings, size);
}

FleetScope::~FleetScope() {
  FleetRegistry& registry = fleet_registry();
  const std::scoped_lock lock(registry.mutex);
  registry.entries.clear();
}

}  // namespace evalbisect
