#include "recipe/models.h"

#include <fmt/format.h>

#include "recipe/keys.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

fs::path nearest_model_file(const fs::path& recipe) {
  for (fs::path dir = fs::absolute(recipe).lexically_normal().parent_path();; dir = dir.parent_path()) {
    if (fs::exists(dir / "models.yaml"))
      return recipe.is_relative() ? fs::proximate(dir / "models.yaml") : dir / "models.yaml";
    if (dir == dir.parent_path()) return {};
  }
}

}  // namespace

ModelFile::ModelFile(fs::path file, fs::path recipe) : file_(std::move(file)), recipe_(std::move(recipe)) {}

void ModelFile::load(const Node& name) {
  if (file_.empty()) file_ = nearest_model_file(recipe_);
  if (file_.empty()) {
    name.fail(fmt::format(
        "there is no models.yaml at or above the recipe in which to look up '{}'; pass --models FILE, "
        "or write the entry in place: model: {{model: NAME, path: PATH}}",
        name.text));
  }
  Node root = read_yaml(file_);
  if (!root.is_map()) root.fail("a model file is a map with a 'models' list");
  std::erase_if(root.children,
                [](const Node& entry) { return entry.key.starts_with('_'); });  // They hold anchors.
  if (root.find("models") != nullptr || std::ranges::any_of(root.children, &Node::is_list)) {
    root.allow_keys({"models"});
    entries_ = root["models"].items();
  } else {  // vLLM's launcher also accepts a map by name.
    entries_ = root.children;
    for (Node& entry : entries_) entry.put("model", Node::scalar(entry.key, entry.where));
  }
  for (const Node& entry : entries_) {
    if (entry["model"]) continue;
    check_keys(entry, "model");
    if (!entry["path"]) entry.require("model");
  }
}

Node ModelFile::find(const Node& name, const std::string& engine) {
  if (entries_.empty()) load(name);
  const auto engine_of = [](const Node& entry) {
    return entry["engine"].is_scalar() ? entry["engine"].text : "";
  };
  Strings known;
  const Node* found = nullptr;
  for (const Node& entry : entries_) {
    known.push_back(entry["model"].string());
    if (known.back() != name.text) continue;
    if (found != nullptr && engine_of(*found) == engine_of(entry)) {
      entry.fail(
          fmt::format("the model '{}' is repeated; it is also on line {}", name.text, found->where.line));
    }
    if (found == nullptr || engine_of(entry) == engine) found = &entry;
  }
  if (found == nullptr)
    name.fail(fmt::format("{} has no model '{}'{}", file_.string(), name.text, suggest(name.text, known)));
  return *found;
}

}  // namespace evalbisect
