#pragma once

#include <stdexcept>
#include <string>

#include "model/runner_settings.h"
#include "runner/supervision/supervised.h"

// A tag moves. The first use of an image's name pins it, and every later use in this process, on any host,
// gets that very image or fails. Safe to call from several threads.
namespace evalbisect {

struct Image {
  Strings runtime;     // docker, podman or enroot, with its options.
  std::string id;      // What that runtime knows it by.
  std::string digest;  // The registry's, else the id.
  std::string note;    // Says so if a tag could not be checked against its registry.
  bool from_registry = false;
  std::string revision;  // The commit in its labels, if any.
};

// The registry answered, and has no such image; or pulling is off, and the host has none.
class NoSuchImage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Makes sure that the host has the image, pulling as the settings allow. Throws NoSuchImage, Interrupted, and
// std::runtime_error for anything else, such as a registry that cannot be reached.
Image provide_image(const Host& host, const RunnerSettings& settings, const std::string& name);

// Pins a name to the digest that an earlier run recorded, for a command that resumes or repeats it. Does
// nothing if either is empty.
void hold_image(const std::string& name, const std::string& digest);

}  // namespace evalbisect
