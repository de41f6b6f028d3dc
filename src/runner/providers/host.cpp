#include "runner/providers/host.h"

#include "model/runner_settings.h"

namespace evalbisect {

Command Host::self(const Strings& arguments) const {
  Strings words{program()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  if (joins_words) words = {"exec " + shell_join(words)};
  words.insert(words.begin(), transport.begin(), transport.end());
  return {words};
}

Host ssh_host(const RunnerSettings& settings, const std::string& name) {
  Strings ssh{"ssh", "-T"};
  ssh.insert(ssh.end(), settings.ssh_options.begin(), settings.ssh_options.end());  // The first value wins.
  ssh.insert(ssh.end(),
             {"-o", "BatchMode=yes", "-o", "ConnectTimeout=30", "-o", "ServerAliveInterval=30", name});
  return {name, ssh, true, settings.evalbisect, settings.lost_after};
}

}  // namespace evalbisect
