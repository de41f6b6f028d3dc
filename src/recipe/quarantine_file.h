#pragma once

#include <vector>

#include "base/error.h"
#include "base/files.h"
#include "model/quarantine.h"

namespace evalbisect {

struct QuarantineEntry {
  Quarantine quarantine;
  Position where;
};

// By its name: quarantine.yaml or quarantine.yml.
bool is_quarantine_file(const fs::path& file);

// The nearest one at or above a recipe. Empty if there is none.
fs::path find_quarantine_file(const fs::path& recipe);

// Throws InputError, naming the line.
std::vector<QuarantineEntry> read_quarantine_file(const fs::path& file);

}  // namespace evalbisect
