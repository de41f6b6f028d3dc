#include <fmt/format.h>

#include "recipe/dialects/readers.h"
#include "recipe/dialects/translation.h"
#include "recipe/models.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

std::vector<Node> config_files(const Node& entry) {
  std::vector<Node> files;
  if (!entry.is_map()) return files;
  for (const Node& lengths : entry["seq-len-configs"].items()) {
    for (const Node& space : lengths["search-space"].items()) files.push_back(space.require("config_file"));
  }
  return files;
}

// The index names .../recipes/PRECISION/MODEL/LENGTHS/LAYOUT.yaml from the root of its repository. These are
// the ends of that path, longest first, and then the name PRECISION-MODEL-LAYOUT.yaml of a copy.
Strings names_of_config(const std::string& listed) {
  const Strings steps = split(listed, '/');
  if (steps.size() < 4) return {listed};
  Strings names;
  for (auto first = steps.begin(); steps.end() - first >= 4; ++first)
    names.push_back(join({first, steps.end()}, "/"));
  names.push_back(join({steps[steps.size() - 4], steps[steps.size() - 3], steps.back()}, "-"));
  return names;
}

Job read_indexed_job(const Node& entry, const Node& listed, const fs::path& index,
                     const Environment& caller) {
  entry.require("model");
  entry["framework"].one_of({"sglang"});
  // Each would give every job the same value.
  for (const auto& [name, key] :
       {std::pair("MODEL", "model"), {"MODEL_PATH", "model_path"}, {"PRECISION", "precision"}}) {
    if (const Node given = caller_variable(caller, name); given && given.text != entry[key].text) {
      given.fail(
          fmt::format("{0} would change this job's model; unset {0}, and say where the weights are with "
                      "HF_CACHE or --set model.path=PATH",
                      name));
    }
  }
  for (const std::string& name : names_of_config(listed.string())) {
    const fs::path file = find_above(index, {name});
    if (file.empty()) continue;
    const Node root = read_yaml(file);
    if (!root["runtime"]) refuse_unread_kind(root);
    return {.recipe = read_sglang_slurm_recipe(root, file, entry, caller), .dialect = &kSglangSlurm};
  }
  listed.fail(fmt::format("the recipe {} does not exist", listed.text));
}

}  // namespace

Node find_sglang_entry(const fs::path& recipe) {
  const fs::path file = find_above(recipe, {"nightly-configs.yaml"});
  if (file.empty()) return {};
  const std::string path = fs::absolute(recipe).lexically_normal();
  const Node index = read_yaml(file);
  for (const Node& entry : index.entries()) {
    for (const Node& listed : config_files(entry)) {
      for (const std::string& name : names_of_config(listed.string())) {
        if (path.ends_with("/" + name)) return entry;
      }
    }
  }
  return {};
}

std::vector<ListedJob> list_sglang_jobs(const Node& index, const fs::path& file, const Environment& caller) {
  std::vector<ListedJob> jobs;
  for (const Node& entry : index.entries()) {
    if (entry.key.starts_with('_')) continue;
    const bool is_ours = !entry.require("framework").string().starts_with("dynamo");
    entry.require("seq-len-configs");
    const std::vector<Node> files = config_files(entry);
    for (const Node& listed : files) {
      const fs::path path = listed.string();
      jobs.push_back(
          {.name = entry.key,
           .variant = files.size() > 1 ? (path.parent_path().filename() / path.stem()).string() : "",
           .where = listed.where,
           .left_out = is_ours ? "" : "its recipe is for srt-slurm, which evalbisect does not read",
           .read = [entry, listed, file, caller] { return read_indexed_job(entry, listed, file, caller); }});
    }
  }
  return jobs;
}

}  // namespace evalbisect
