#pragma once

#include <optional>
#include <string>

#include "history/suspects.h"
#include "store/store.h"

namespace evalbisect {

struct GroupRequest {
  std::string repo, branch, test;
  std::string store;                  // As the user gave it, if at all, for the next command.
  std::string recipe;                 // Its path, for the next command.
  std::optional<SuspectHints> hints;  // From that recipe. Without them, a stored run's own recipe serves.
};

// Groups a store's results by base commit. Throws InputError.
Grouping group_history(const Store& store, const GroupRequest& request);

}  // namespace evalbisect
