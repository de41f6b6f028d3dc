#include "recipe/edit/editor.h"

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/edit/changes.h"
#include "recipe/edit/rewrite.h"
#include "recipe/matrix.h"
#include "recipe/reader.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {
namespace {

void replace_in_values(Node& node, const std::string& from, const std::string& to) {
  node.text = replace_all(node.text, from, to);
  for (Node& child : node.children) replace_in_values(child, from, to);
}

bool fills_secret(const JsonText& recipe, const std::string& name) {
  const std::string text = replace_all(dump_json(recipe), "${" + name + "}", "stand-in");
  return contains(text, "stand-in") &&
         Pattern("stand-in").find_all(dump_json(redact_settings(Json::parse(text)))).size() <
             Pattern("stand-in").find_all(text).size();
}

// Both ends are judged alike: by the bad recipe's rules, or the good one's where it has none.
RecipeDifferences differences_of(const Experiment& failing, const std::optional<Experiment>& passing,
                                 bool fix) {
  FlatRecipe bad = flatten_recipe(failing, tree_of(failing));
  if (!passing) return {simplest_stack(bad), bad};
  Node tree = tree_of(*passing);
  if (passing->recipe.dir != failing.recipe.dir)
    replace_in_values(tree, "${RECIPE_DIR}", passing->recipe.dir);
  FlatRecipe good = flatten_recipe(*passing, tree);
  for (const char* key : {"name", "gate", "timeouts", "watch"}) {
    const Node rule = bad.rest[key] ? bad.rest[key] : good.rest[key];
    if (!rule) continue;
    bad.rest.put(key, rule);
    good.rest.put(key, rule);
  }
  return fix ? RecipeDifferences(bad, good) : RecipeDifferences(good, bad);
}

class TreeEditor : public RecipeEditor {
 public:
  Experiment with(const Experiment& experiment, const std::map<std::string, JsonText>& keys) const override {
    Node tree = tree_of(experiment);
    for (const auto& [key, value] : keys)
      apply_override(tree, {key, Node::from_json(value.parse(), tree.where)});
    return read_like(tree, experiment);
  }

  Experiment recipe_of(const Run& run, const Experiment& like) const override {
    Experiment recorded = replay_of_run(run, {}).experiment;
    Node tree = tree_of(recorded);
    const Node others = tree_of(like);
    for (const char* key : {"image", "eval", "gate", "sources"}) tree.put(key, others[key]);
    std::tie(recorded.pins, recorded.sources) = std::tie(like.pins, like.sources);
    return read_like(tree, recorded);
  }

  ChangeList changes(const Experiment& bad, const std::optional<Experiment>& good, bool fix) const override {
    const RecipeDifferences differences = differences_of(bad, good, fix);
    Experiment like = bad;
    like.axes.clear();
    if (good) like.recipe.variables.merge(Environment(good->recipe.variables));
    ChangeList list{.apply = [differences, like](const ChangeSet& applied) {
      return read_like(differences.apply(applied), like);
    }};
    for (size_t index = 0; index < differences.size(); ++index) {
      list.descriptions.push_back(differences.describe(index));
      list.phrases.push_back(differences.phrase(index));
    }
    return list;
  }

  std::string file_text(const Experiment& experiment) const override {
    const Pins& pins = experiment.pins;
    Json json = tree_of(experiment).to_json();
    json.erase("source");
    if (!pins.repo.empty()) json["source"]["repo"] = pins.repo;
    if (!pins.commit.empty()) json["source"]["commit"] = pins.commit;
    for (const Source& source : experiment.sources) {
      if (!source.repo.empty()) json["sources"][source.name]["repo"] = source.repo;
      if (pins.sources.contains(source.name))
        json["sources"][source.name]["commit"] = pins.sources.at(source.name).revision;
    }
    Node tree = Node::from_json(redact_settings(std::move(json)), {});
    refer_to_secrets(tree);
    replace_in_values(tree, "${RECIPE_DIR}", experiment.recipe.dir);
    if (!pins.candidate.empty()) replace_in_values(tree, "${CANDIDATE}", redact(pins.candidate));
    const Environment caller = current_environment();
    for (const auto& [name, value] : record_inputs(experiment).variables) {
      if (value.find_first_of("{}'\"$") == std::string::npos && !contains(value, kRedacted) &&
          !caller.contains(name))
        replace_in_values(tree, "${" + name + "}", "${" + name + ":-" + value + "}");
    }
    return dump_yaml(tree);
  }
};

}  // namespace

const RecipeEditor& recipe_editor() {
  static const TreeEditor editor;
  return editor;
}

RunInputs record_inputs(const Experiment& experiment) {
  RunInputs inputs{experiment.pins.repo, experiment.vendor};
  for (const auto& [name, value] : experiment.recipe.variables) {
    // A value is a secret also by where the recipe puts it.
    if (!is_secret_name(name))
      inputs.variables[name] =
          fills_secret(experiment.recipe.text, name) ? kRedacted : redact_variable(name, value);
  }
  const Questions& questions = experiment.questions;
  if (!is_builtin_dataset(questions.dataset)) inputs.datasets["dataset"] = questions.dataset;
  if (!is_builtin_dataset(questions.shots_from)) inputs.datasets["shots_from"] = questions.shots_from;
  if (questions.command) inputs.datasets["dir"] = questions.command.dir.text;
  return inputs;
}

}  // namespace evalbisect
