#pragma once

#include <list>
#include <memory>
#include <string>
#include <vector>

#include "runner/fleet.h"

namespace evalbisect {

// What one process asks of a host.
struct Demand {
  std::string name;
  bool is_server = true;  // Else it goes beside the first server.
  int gpus = 0;
  Environment masks;         // Those that the recipe sets for it. They replace the host's.
  std::string host;          // Where it goes if there is room.
  std::string worker;        // Given for the nodes of one worker, which get a host each.
  bool shares_gpus = false;  // It goes beside the first server, and uses that one's GPUs.
};

// One node for each of the servers' processes, unless the settings say how many.
FleetSize size_for(const RunnerSettings& settings, const std::vector<Demand>& demands);

// Why the fleet could not run these even if all its GPUs were idle; empty if it could. `vendor` may be empty.
std::string lack_of_gpus(Fleet& fleet, const std::vector<Demand>& demands, const std::string& vendor);

// The hosts of each launch that the fleet has room for at once, as a run's record names them. Different hosts
// come before further launches on the same, of which there are none unless they `share` a host.
Strings room_for_launches(Fleet& fleet, const RunnerSettings& settings, const std::vector<Demand>& demands,
                          bool share);

// A waiting supervisor for each process of one launch, on its host and holding its GPUs. Servers get a host
// each if the fleet has enough, the least used first; else they are spread as evenly as their GPUs allow.
class Placement {
 public:
  struct Seat {
    Seat(std::string process, Fleet::Member& place, const fs::path& log)
        : name(std::move(process)), member(place), supervisor(place.host, log) {}

    std::string name;
    Fleet::Member& member;
    Supervised supervisor;
    EnvironmentChanges mask;
    Seat* gpu_holder = nullptr;  // The seat that has claimed its GPUs: itself, unless it shares them.
  };

  // Each logs to NAME.log in `logs`. It waits as long as this process's other launches hold GPUs, and
  // `gpu_wait` for anyone else. Throws std::runtime_error and Interrupted.
  Placement(std::shared_ptr<Fleet> fleet, const RunnerSettings& settings, const std::vector<Demand>& demands,
            const fs::path& logs);
  ~Placement();

  std::list<Seat>& seats() { return seats_; }
  Seat& seat(const std::string& name);

  // What has happened to the allocation, a host or a connection; empty if all is well. Throws Interrupted.
  std::string trouble();

 private:
  std::string try_to_place(const RunnerSettings& settings, const std::vector<Demand>& demands,
                           const fs::path& logs);
  void leave_seats();

  std::shared_ptr<Fleet> fleet_;
  std::list<Seat> seats_;
  bool holds_gpus_ = false;
};

}  // namespace evalbisect
