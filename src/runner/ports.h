#pragma once

#include <string>
#include <vector>

#include "base/files.h"

namespace evalbisect {

// A lock among all users of this machine's network namespace, gone when its holder dies. Empty if it is
// taken.
Fd claim_name(const std::string& name);

// A host's IPv4 address, or the name itself if it has none.
std::string numeric_address(const std::string& host);

// This machine's IPv4 address on its route to another, or empty. Nothing is sent.
std::string address_towards(const std::string& peer);

// Why a server could not listen at host:port on this machine, or empty if it could.
std::string port_obstacle(const std::string& host, int port);

// Hands out free ports, and keeps every other evalbisect on this machine from choosing them while it lives.
// An engine may take minutes to bind the port that it was given.
class PortReserver {
 public:
  // The first of `count` consecutive ports.
  int reserve(int count);

 private:
  std::vector<Fd> claims_;
};

}  // namespace evalbisect
