#include "workflow/triage/changed.h"

#include "workflow/repro/replay.h"

namespace evalbisect {
namespace {

nlohmann::json what_it_launches(const Run& run) {
  nlohmann::json recipe = run.recipe;
  for (const char* key : {"description", "eval", "expect", "gate", "image", "source", "timeouts", "watch"}) {
    if (recipe.is_object()) recipe.erase(key);
  }
  return recipe;
}

void fill_in_candidate(Node& node, const std::string& candidate) {
  node.text = replace_all(node.text, "${CANDIDATE}", candidate);
  for (Node& child : node.children) fill_in_candidate(child, candidate);
}

}  // namespace

ChangedSince::ChangedSince(const Cell& cell, const Run& failure, const std::optional<Run>& last_pass)
    : cell_(cell), failure_(failure), by_candidate_(!failure.candidate.empty()) {
  // An image that is named after the commit is the code.
  const bool own_image = !contains(cell.recipe.tree["image"].text, "${COMMIT");
  const auto image_of = [&](const Run& run) {
    return by_candidate_ ? run.candidate : own_image ? pinned_image(run.surroundings) : "";
  };
  new_image_ = image_of(failure);
  code_ = depends_on_commit(cell.recipe) && failure.base && (!last_pass || last_pass->base != failure.base);
  if (!last_pass) return;
  if (!new_image_.empty()) old_image_ = image_of(*last_pass);
  recipe_ = what_it_launches(*last_pass) != what_it_launches(failure);
}

Cell ChangedSince::held() const {
  Cell cell = cell_;
  Node& tree = cell.recipe.tree;
  if (by_candidate_) {
    if (tree["build"]) tree.set("build.env.CANDIDATE", Node::scalar(new_image_));
    fill_in_candidate(tree, new_image_);
    fill_in_candidate(cell.recipe.engine.profile, new_image_);
  } else if (!failure_.surroundings.image_digest.empty() && !new_image_.empty()) {
    tree.put("image", Node::scalar(new_image_));
  }
  if (failure_.order_seed) cell.eval.order_seed = static_cast<int>(*failure_.order_seed);
  return cell;
}

Cell ChangedSince::over_images(const std::string& commit) const {
  Cell cell = cell_;
  if (!by_candidate_) cell.recipe.tree.put("image", Node::scalar("${CANDIDATE}"));
  if (depends_on_commit(cell.recipe)) cell.recipe.tree.set("source.commit", Node::scalar(commit));
  return cell;
}

Cell ChangedSince::recipe_of(const Run& run) const {
  ReplayChanges changes;
  changes.overrides.push_back({"image", held().recipe.tree["image"]});
  changes.overrides.push_back({"eval", cell_.recipe.tree["eval"]});
  changes.overrides.push_back({"gate", cell_.recipe.tree["gate"]});
  return read_cell(recorded_recipe(run, changes));
}

}  // namespace evalbisect
