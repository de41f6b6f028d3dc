#pragma once

#include "base/files.h"

namespace evalbisect {

// Whether evalbisect provably made this entry of a store's runs/, triage/, narrowed/, searches/ or
// downloads/, and all that it holds. A store may be any folder, so a place in it proves nothing.
bool made_by_evalbisect(const fs::path& entry);

}  // namespace evalbisect
