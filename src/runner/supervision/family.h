#pragma once

#include <array>
#include <memory>

#include "base/json.h"
#include "runner/providers/container.h"
#include "runner/supervision/lease.h"
#include "runner/supervision/log_relay.h"

namespace evalbisect {

// One line to the supervisor's parent. Never fails: if the parent is gone, the closed input says so too.
void emit_event(const Json& event);

// One command and all that it starts, within a supervisor. Destroying it ends them all.
class Family {
 public:
  // `gpus` are the devices that its container, if it has one, is given.
  Family(ProcessSpec spec, const std::vector<Gpu>& gpus, Pipe output = {});
  ~Family();

  // Returns after `seconds`, on a child's exit or output, or when one of `fds` is readable; true for the
  // first of them.
  bool wait(double seconds, std::array<int, 2> fds = {-1, -1});

  // Who listens on the command's HTTP port.
  Listener listener();

 private:
  void reap();
  void report_exit(ExitStatus exit);
  void run_helper(const Strings& argv);
  void stop_all();

  ProcessSpec spec_;
  Fd exits_;
  Lease lease_;
  LogRelay log_;
  Fd jit_folder_;
  std::unique_ptr<Container> container_;
  pid_t child_ = 0, helper_ = 0;
  bool has_children_ = false, stopping_ = false;
  double next_census_ = 0;
};

}  // namespace evalbisect
