#include "recipe/reader.h"

#include "base/pattern.h"
#include "base/secrets.h"
#include "recipe/engine.h"
#include "recipe/flags.h"
#include "recipe/keys.h"
#include "recipe/matrix.h"
#include "recipe/plan/plan.h"
#include "recipe/recipe.h"
#include "recipe/sections.h"
#include "recipe/services.h"
#include "recipe/sources.h"

namespace evalbisect {
namespace {

// These keys of `eval` may name what only a launch knows, such as ${URL}.
const Strings kTestCommandKeys{"command", "env", "image", "dir"};

// These sections mean the same in every launch, so their variables are filled in now.
Node with_variables(Node tree, const Variables& variables) {
  for (Node& section : tree.children) {
    if (section.key != "eval" && section.key != "gate" && section.key != "timeouts" &&
        section.key != "runner")
      continue;
    for (Node& entry : section.children) {
      if (!entry.key.ends_with("_options") || !entry.is_scalar()) continue;
      entry.children = split_flags(entry);  // First, so that a value stays one argument.
      entry.kind = Node::Kind::kList;
    }
    if (section.key != "eval" || !section.is_map()) {
      section = variables.expand_all(std::move(section));
      continue;
    }
    for (Node& entry : section.children) {
      if (std::ranges::count(kTestCommandKeys, entry.key) == 0)
        entry = variables.expand_all(std::move(entry));
    }
  }
  return tree;
}

// Which variables it names, and their values.
void note_variables(Experiment& experiment, const Node& tree, const Variables& variables) {
  Node launch = tree;
  for (const char* key : {"description", "eval", "gate", "expect", "source", "caveats"}) launch.erase(key);
  const std::string text = dump_json(launch.to_json());
  for (const char* name : {"SOURCE", "COMMIT", "CANDIDATE", "RECIPE_DIR"}) {
    if (contains(text, std::string("${") + name)) experiment.uses.insert(name);
  }
  if (contains(dump_json(experiment.questions.command), "${SOURCE")) experiment.uses.insert("SOURCE");
  std::set<std::string> in_launch = named_variables(text + experiment.model_path.text);
  for (const Service& service : experiment.services) {
    for (const Setting& setting : service.settings) {
      if (setting.yields_to_caller) in_launch.insert(setting.name);
    }
  }
  const std::set<std::string> anywhere = named_variables(dump_json(experiment.recipe.text));
  for (const auto& [name, value] : variables.caller()) {
    if (in_launch.contains(name) || anywhere.contains(name)) experiment.recipe.variables[name] = value;
    if (in_launch.contains(name) && !is_secret_name(name)) experiment.variables[name] = value;
  }
  if (experiment.uses.contains("RECIPE_DIR"))
    experiment.variables["RECIPE_DIR"] = variables.expand("${RECIPE_DIR}", {});
}

void read_stack(Experiment& experiment, const Node& tree) {
  const Node& model = tree["model"];
  if (!engine_entry(tree))
    tree.fail("neither the recipe nor its model names an 'engine'; the built-in ones are " +
              join(builtin_engine_names(), ", "));
  Profile profile = read_profile(engine_entry(tree), tree["transfer"], experiment.vendor);
  experiment.engine = std::move(profile.engine);
  const Strings waived = tree["topology"]["allow_mismatch"].strings();
  std::erase_if(experiment.engine.must_match, [&](const Strings& spellings) {
    return spellings.empty() || std::ranges::find_first_of(spellings, waived) != spellings.end();
  });
  experiment.services = read_services(tree, profile.tree, experiment.vendor);
  experiment.model_path = model["path"] ? Text{model["path"].text, model["path"].where}
                                        : Text{"${MODEL_DIR:-/data/models2}/${MODEL_NAME}", model.where};
  experiment.image = {tree["image"].text, tree["image"].where};
  experiment.engine_version = {tree["engine_version"].text, tree["engine_version"].where};
  for (const Node* owner : {&model, &tree}) {
    for (const Node& layer : (*owner)["versions"].entries())
      experiment.version_conditions.push_back({layer.key, layer.where});
  }
  experiment.recipe.layout_warnings = layout_warnings(experiment, tree, profile.tree);
  experiment.recipe.warnings = tree["caveats"].strings();
  if (experiment.vendor.empty() && (tree["vendors"] || model["vendors"]))
    experiment.recipe.warnings.emplace_back(
        "no GPU vendor is known, so the settings under 'vendors' are left out; pass --vendor");
}

}  // namespace

const Node& engine_entry(const Node& tree) {
  return tree["engine"] || !tree["model"].is_map() ? tree["engine"] : tree["model"]["engine"];
}

std::set<std::string> named_variables(std::string_view text) {
  static const Pattern reference(R"(\$\{([A-Za-z_]\w*))");
  std::set<std::string> names;
  for (const auto& match : reference.find_all(text)) names.emplace(match[1]);
  return names;
}

Experiment read_experiment(const Node& tree, const ReadContext& context) {
  Experiment experiment{.axes = context.axes,
                        .recipe = {JsonText(tree.to_json()), context.dir, context.fallback}};
  register_settings(tree.to_json());
  const Node& model = tree["model"];
  if (model.is_map()) experiment.model = model[model["model"] ? "model" : "path"].text;
  const Variables variables = launch_variables(experiment, {.caller = current_environment()});
  const Node filled = with_variables(tree, variables);
  check_keys(filled);
  if (!tree.require("model")["path"]) model.require("model");

  experiment.name = tree["name"].string("recipe");
  experiment.recipe.names_vendor = !tree["vendor"].is_null();
  experiment.vendor = lower(tree["vendor"].string(context.machine_vendor));
  read_stack(experiment, tree);
  read_sections(experiment, filled);
  read_sources(experiment, tree, variables);
  note_variables(experiment, tree, variables);
  return experiment;
}

Experiment read_options(const std::map<std::string, Text>& values, const Strings& sets,
                        const Strings& sections) {
  Node tree;
  for (const auto& [key, value] : values) tree.set(key, Node::scalar(value.text, value.from));
  for (const std::string& text : sets) tree.set(parse_override(text).key, parse_override(text).value);
  tree.allow_keys(sections);
  tree["timeouts"].allow_keys({"stall"});
  tree = with_variables(std::move(tree), Variables(current_environment()));
  check_keys(tree);
  Experiment experiment{.name = tree["name"].string("eval"),
                        .recipe = WrittenRecipe{.dir = fs::current_path()}};
  read_sections(experiment, tree);
  return experiment;
}

Node tree_of(const Experiment& experiment) {
  Node tree = Node::from_json(experiment.recipe.text.parse(), {experiment.label()});
  if (!experiment.vendor.empty()) tree.put("vendor", Node::scalar(experiment.vendor, tree.where));
  if (const TestCommand& command = experiment.questions.command) {
    tree.set("eval.dir", Node::scalar(command.dir.text, tree.where));
    return tree;
  }
  if (tree["eval"]["dataset"]) tree.set("eval.dataset", literal(experiment.questions.dataset, tree.where));
  if (tree["eval"]["shots_from"])
    tree.set("eval.shots_from", literal(experiment.questions.shots_from, tree.where));
  return tree;
}

Experiment read_like(const Node& tree, const Experiment& experiment) {
  Experiment read = read_experiment(
      tree, {experiment.recipe.dir, experiment.axes, experiment.vendor, experiment.recipe.variables});
  const Pins& pins = experiment.pins;
  read.pins = {pins.repo, pins.commit, pins.candidate, pins.patch};
  for (const auto& [name, pin] : pins.sources) {
    const Source* ours = read.find_source(name);
    const Source* theirs = experiment.find_source(name);
    if (theirs == nullptr ||
        (ours != nullptr && ours->commit == theirs->commit && ours->repo == theirs->repo))
      read.pins.sources[name] = pin;
  }
  read.build.clean = experiment.build.clean;
  return read;
}

Experiment for_vendor(Experiment experiment, const std::string& vendor) {
  experiment.vendor = vendor;
  const Node tree = tree_of(experiment);
  experiment.version_conditions.clear();
  read_stack(experiment, tree);
  note_variables(experiment, tree, launch_variables(experiment, {.caller = current_environment()}));
  return experiment;
}

}  // namespace evalbisect
