#include "recipe/models.h"

#include <fmt/format.h>

#include "recipe/dialects/dialects.h"
#include "recipe/keys.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {

fs::path find_above(const fs::path& file, const Strings& relatives) {
  for (fs::path dir = fs::absolute(file).lexically_normal().parent_path();; dir = dir.parent_path()) {
    for (const std::string& relative : relatives) {
      if (fs::exists(dir / relative))
        return file.is_relative() ? fs::proximate(dir / relative) : dir / relative;
    }
    if (dir == dir.parent_path()) return {};
  }
}

std::vector<Node> model_entries(const Node& root) {
  if (root.find("models") != nullptr) return root["models"].items();
  std::vector<Node> entries;
  for (const Node& entry : root.entries()) {
    if (entry.key.starts_with('_')) continue;  // It holds anchors.
    entries.push_back(entry);
    if (entry.is_map() || !entry) entries.back().put("model", Node::scalar(entry.key, entry.where));
  }
  return entries;
}

ModelFile::ModelFile(fs::path file, fs::path recipe) : file_(std::move(file)), recipe_(std::move(recipe)) {}

const std::vector<Node>& ModelFile::entries(const Node& name) {
  if (!entries_.empty()) return entries_;
  if (file_.empty()) file_ = find_above(recipe_, {"models.yaml"});
  if (file_.empty()) {
    name.fail(fmt::format(
        "there is no models.yaml at or above the recipe in which to look up '{}'; pass --models FILE, "
        "or write the entry in place: model: {{model: NAME, path: PATH}}",
        name.text));
  }
  Node root = read_yaml(file_);
  if (!root.is_map()) root.fail("a model file is a map with a 'models' list");
  refuse_unread_kind(root);
  if (!list_jobs(root, file_, {}).empty())
    root.fail("this is a list of jobs, not a model file; give it in the recipe's place");
  std::erase_if(root.children, [](const Node& entry) { return entry.key.starts_with('_'); });
  if (root.find("models") != nullptr || std::ranges::any_of(root.children, &Node::is_list))
    root.allow_keys({"models"});
  entries_ = model_entries(root);
  for (const Node& entry : entries_) {
    if (entry["model"]) continue;
    check_keys(entry, "model");
    if (!entry["path"]) entry.require("model");
  }
  return entries_;
}

Node ModelFile::find(const Node& name, const std::string& engine, const std::string& suffix) {
  for (const Node& entry : entries(name)) {
    if (!suffix.empty() && entry["model"].string() == name.text + suffix) return entry;
  }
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
