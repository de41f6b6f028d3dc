#pragma once

#include <string>

#include "base/process.h"

namespace evalbisect {

// A machine, and the way to start evalbisect on it. The default is this machine.
struct Host {
  std::string name;
  Strings transport;         // The command that runs its arguments there: ssh or srun.
  bool joins_words = false;  // The transport hands one string to a shell, as ssh does.
  std::string evalbisect;    // The program's path there, if it differs from here.
  double lost_after = 0;     // Seconds of silence after which each side gives the other up.

  bool remote() const { return !transport.empty(); }
  std::string program() const { return evalbisect.empty() ? self_path().string() : evalbisect; }
  std::string label() const { return remote() ? name : "this machine"; }

  // Runs evalbisect there with these arguments. Anything from a recipe goes over standard input instead.
  Command self(const Strings& arguments) const;
};

struct RunnerSettings;
Host ssh_host(const RunnerSettings& settings, const std::string& name);

}  // namespace evalbisect
