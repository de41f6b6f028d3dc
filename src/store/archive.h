#pragma once

#include <cstdint>

#include "base/files.h"

namespace evalbisect {

// A month of nightlies with their logs is a few hundred megabytes in a few thousand files.
struct ArchiveLimits {
  uint64_t bytes = uint64_t{4} << 30;  // Unpacked.
  size_t entries = 100'000;
};

// Unpacks a zip, tar or tar.gz file into the empty folder `into`. Only plain files and folders are made, with
// this process's own owner and mode; links and devices are left out. Throws InputError for a damaged archive,
// a passed limit, or a name that leads out of the folder.
void unpack_archive(const fs::path& file, const fs::path& into, const ArchiveLimits& limits = {});

}  // namespace evalbisect
