#pragma once

#include <string>

#include "base/files.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// The model file of one recipe, read when a model is first asked for by name.
class ModelFile {
 public:
  // With no `file`, it is the nearest models.yaml at or above the recipe.
  ModelFile(fs::path file, fs::path recipe);

  // The entry that `name` refers to. Of entries with one name, `engine` picks the one written for it.
  Node find(const Node& name, const std::string& engine);

  const std::vector<Node>& entries() const { return entries_; }  // None before the first find().

 private:
  void load(const Node& name);

  fs::path file_, recipe_;
  std::vector<Node> entries_;
};

}  // namespace evalbisect
