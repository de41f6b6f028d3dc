#pragma once

#include <string>

#include "base/files.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// The nearest file with one of these relative paths in the folder of `file` or above. Empty if there is none.
fs::path find_above(const fs::path& file, const Strings& relatives);

// Those of a `models` list or else, as most launchers have them, of a map by name.
std::vector<Node> model_entries(const Node& root);

// The model file of one recipe, read when a model is first asked for by name.
class ModelFile {
 public:
  // With no `file`, it is the nearest models.yaml at or above the recipe.
  ModelFile(fs::path file, fs::path recipe);

  // `name` is where a missing file is reported.
  const std::vector<Node>& entries(const Node& name);

  // The entry that `name` refers to, with `suffix` if there is one such. Of entries with one name, `engine`
  // picks the one written for it.
  Node find(const Node& name, const std::string& engine, const std::string& suffix);

 private:
  fs::path file_, recipe_;
  std::vector<Node> entries_;
};

}  // namespace evalbisect
