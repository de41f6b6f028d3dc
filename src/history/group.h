#pragma once

#include <functional>
#include <optional>
#include <string>

#include "history/suspects/suspects.h"
#include "store/store.h"

namespace evalbisect {

struct GroupRequest {
  std::string repo, branch, test;
  std::string store;  // As the user gave it, if at all, for the next command.
  std::optional<SuspectHints>
      hints;  // From the user's recipe. Without them, a stored run's own recipe serves.

  // The arguments of `bisect` that name the recipe, or none if it is unknown. It gets the failing run, if
  // that is the store's own. Without this function, no next command is given.
  std::function<Strings(const std::optional<Run>&)> recipe_arguments;
};

// Groups a store's results by base commit. Throws InputError.
Grouping group_history(const Store& store, const GroupRequest& request);

}  // namespace evalbisect
