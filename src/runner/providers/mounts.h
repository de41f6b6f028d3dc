#pragma once

#include <map>
#include <string>

#include "runner/supervision/process_spec.h"

namespace evalbisect {

// What of its host's files a container sees. Used on that host.
class Mounts {
 public:
  struct Mount {
    std::string source, options;
  };

  // The user's own, as PATH or SOURCE:TARGET[:OPTIONS]. No later one replaces them.
  explicit Mounts(const Strings& asked);

  // These do nothing where the host lacks the path.
  void add(const fs::path& path, const std::string& options = "") { add(path, path, options); }
  void add(const fs::path& source, const fs::path& target, const std::string& options);

  // Also what the links in it lead to, as those of a Hugging Face snapshot lead to ../../blobs.
  void add_model(const fs::path& path);

  // For a model that is named by its id on the hub, so that it is downloaded once. Sets HF_HUB_CACHE.
  void add_hub_cache(const std::string& id, EnvironmentChanges& env);

  // An image's own library for AMD's Pensando NICs seldom fits the host's driver, and then finds no device.
  void add_rdma_libraries();

  // A folder comes before what is in it.
  const std::map<fs::path, Mount>& by_target() const { return by_target_; }

 private:
  bool covers(const fs::path& target) const;
  void follow_links(const fs::path& source, const fs::path& target, int depth);

  std::map<fs::path, Mount> by_target_;
};

}  // namespace evalbisect
