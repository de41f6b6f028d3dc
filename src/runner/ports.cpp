#include "runner/ports.h"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <array>
#include <cstring>
#include <memory>
#include <random>

namespace evalbisect {
namespace {

// Below Linux's range for outgoing connections, which could otherwise take a port before the engine binds it.
constexpr int kFirstPort = 20000;
constexpr int kLastPort = 28999;

}  // namespace

// A name in the abstract socket namespace needs no file that every user may write.
Fd claim_name(const std::string& name) {
  Fd claim(socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to_n(&address.sun_path[1], sizeof address.sun_path - 1, "evalbisect-{}", name);
  if (bind(claim.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) claim.close();
  return claim;
}

std::string numeric_address(const std::string& host) {
  const addrinfo hints{.ai_family = AF_INET, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return host;
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> text{};
  getnameinfo(address->ai_addr, address->ai_addrlen, text.data(), text.size(), nullptr, 0, NI_NUMERICHOST);
  return text.data();
}

std::string address_towards(const std::string& peer) {
  const Fd probe(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(kFirstPort)};
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t size = sizeof address;
  std::array<char, INET_ADDRSTRLEN> text{};
  if (inet_pton(AF_INET, peer.c_str(), &address.sin_addr) == 1 && connect(probe.get(), generic, size) == 0 &&
      getsockname(probe.get(), generic, &size) == 0)
    inet_ntop(AF_INET, &address.sin_addr, text.data(), text.size());
  return text.data();
}

std::string port_obstacle(const std::string& host, int port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found); error != 0) {
    return fmt::format("cannot resolve {}: {}", host, gai_strerror(error));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> address(found, freeaddrinfo);
  const Fd probe(socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int on = 1;
  setsockopt(probe.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (bind(probe.get(), address->ai_addr, address->ai_addrlen) == 0) return "";
  if (errno == EADDRINUSE) return fmt::format("port {} is already in use", port);
  if (errno == EADDRNOTAVAIL) return fmt::format("{} is not an address of this machine", host);
  return fmt::format("cannot listen on port {}: {}", port, std::strerror(errno));
}

int PortReserver::reserve(int count) {
  std::random_device random;
  for (int attempt = 0; attempt < 1000 && count < kLastPort - kFirstPort; ++attempt) {
    const int first = std::uniform_int_distribution(kFirstPort, kLastPort - count + 1)(random);
    std::vector<Fd> claims;
    for (int port = first; port < first + count; ++port) {
      Fd claim = claim_name(fmt::format("port-{}", port));
      if (!claim || !port_obstacle("0.0.0.0", port).empty()) break;
      claims.push_back(std::move(claim));
    }
    if (std::ssize(claims) < count) continue;
    std::ranges::move(claims, std::back_inserter(claims_));
    return first;
  }
  throw std::runtime_error(
      fmt::format("found no {} free ports in a row from {} to {}", count, kFirstPort, kLastPort));
}

}  // namespace evalbisect
