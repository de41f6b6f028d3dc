#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/recipe_editor.h"
#include "recipe/edit/flat_recipe.h"

namespace evalbisect {

// The differences between two recipes, as changes that can be made one by one. A flag is one change with its
// value, and so is a setting that changes alike on prefill and decode.
class RecipeDifferences {
 public:
  // The changes lead from `start` to `end`.
  RecipeDifferences(FlatRecipe start, FlatRecipe end);

  size_t size() const { return changes_.size(); }

  // "dcp: 2", "decode: --fused", "MY_CACHE=1 (was 0)", "without --fast".
  std::string describe(size_t index) const;

  // For a sentence: "DCP 2", "1P1D", "--fused on decode".
  std::string phrase(size_t index) const;

  // The tree of `start` with these changes made.
  Node apply(const ChangeSet& changes) const;

 private:
  struct Change {
    Strings path;  // Of a key in FlatRecipe::rest; or empty, and the rest says which setting.
    Strings roles;
    FlatSetting setting;
    std::optional<Node> from, to;
  };

  void compare_keys(const Strings& path, const Node* from, const Node* to);
  void compare_setting(const FlatSetting& setting);
  std::string wording(const Change& change) const;
  std::string scope(const Change& change) const;  // Empty if it is every server.

  FlatRecipe start_, end_;
  Strings roles_;  // Those that either recipe launches.
  std::vector<Change> changes_;
};

}  // namespace evalbisect
