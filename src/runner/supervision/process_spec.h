#pragma once

#include <string>
#include <vector>

#include "base/process.h"

namespace evalbisect {

// The container that a command runs in.
struct ContainerSpec {
  Strings runtime;  // docker, podman or enroot, with its own options. Empty: no container.
  std::string image;
  Strings options;  // For `run`, after evalbisect's own.
  Strings mounts;   // PATH or SOURCE:TARGET[:OPTIONS]
  Strings inputs;   // Paths that are mounted where the host has them.
};

// What a supervisor is asked to run.
struct ProcessSpec {
  Command command;
  std::string host;        // The address that it listens on.
  std::vector<int> ports;  // All must be free beforehand. The first is the one that serves HTTP.
  fs::path scratch;        // Created beforehand and removed afterwards, if given.
  fs::path cache;          // Created beforehand, if given.
  Strings cleanup;         // Run afterwards, to end what is no process of the supervisor's.
  ContainerSpec container;
  Strings peers;                   // The addresses and names of its stack, which no proxy may stand before.
  std::string model;               // A path or an id on the hub. Its container gets the files.
  Strings reads;                   // Paths that its container gets read-only.
  bool has_gpu_neighbour = false;  // Another server of its stack has GPUs on this host.
};

}  // namespace evalbisect
