#include "runner/fleet.h"

#include <fmt/format.h>

#include <list>
#include <map>
#include <set>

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

Host ssh_host(const RunnerSettings& settings, const std::string& name) {
  Strings ssh{"ssh", "-T"};
  ssh.insert(ssh.end(), settings.ssh_options.begin(), settings.ssh_options.end());  // The first value wins.
  ssh.insert(ssh.end(),
             {"-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30", name});
  return {name, ssh, true, settings.evalbisect, settings.lost_after};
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
    if (!settings.interface.empty() || member.address.empty())
      member.address = member.facts.addresses[settings.interface.empty() ? "ssh" : settings.interface];
    if (member.address.empty()) {
      throw std::runtime_error(
          fmt::format("found no address for {}; runner.interface must name an interface that has one there",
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
