#include "workflow/repro/replay.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/progress.h"
#include "base/secrets.h"
#include "eval/dataset.h"
#include "recipe/flags.h"
#include "runner/machine.h"
#include "store/records.h"
#include "trial/baseline.h"
#include "trial/provenance.h"
#include "workflow/repro/rewrite.h"
#include "workflow/repro/symptom.h"

namespace evalbisect {
namespace {

Node literal(const std::string& text, const Position& where) {
  return Node::scalar(replace_all(text, "${", "$${"), where);
}

// Variables that choose an engine's code paths. Those that describe a machine stay behind.
Strings portable_settings(const Run& run) {
  static const Pattern of_engine("^(?:AITER|FLASHINFER|GGML|LLAMA|SGL|SGLANG|VLLM)_");
  static const Pattern of_machine("(?:^|_)(?:ADDR|DEVICES?|DIR|HOST|IFNAME|IP|PORT)(?:_|$)");
  Strings names;
  const Environment here = current_environment();
  for (const auto& [name, value] : run.surroundings.inherited) {
    const bool planned = std::ranges::any_of(
        run.processes, [&key = name](const ProcessRecord& process) { return process.env.contains(key); });
    if (of_engine.found_in(name) && !of_machine.found_in(name) && !contains(value, "/") &&
        !contains(value, kRedacted) && !planned && !here.contains(name)) {
      names.push_back(name);
    }
  }
  return names;
}

// Writes into the tree what the run found out or was given from outside its recipe.
void pin_recorded(Node& tree, const Run& run, const Target& other) {
  const Position& where = tree.where;
  tree.erase("source");
  tree.erase("expect");  // The question is what happens, not whether CI would mind.
  if (!run.inputs.vendor.empty()) tree.put("vendor", Node::scalar(run.inputs.vendor, where));
  if (!tree["model"]["path"])
    tree.set("model.path", Node::scalar("${MODEL_DIR:-/data/models2}/${MODEL_NAME}", where));
  for (const auto& [key, file] : run.inputs.datasets) {
    if (!contains(tree["eval"][key].text, "${")) tree.set("eval." + key, literal(file, where));
  }
  if (run.order_seed) tree.set("eval.order_seed", Node::from_json(*run.order_seed, where));
  for (const std::string& name : portable_settings(run))
    tree.set("env." + name, literal(run.surroundings.inherited.at(name), where));
  const std::string& image = tree["image"].text;
  const bool follows = (!other.commit.empty() && contains(image, "${COMMIT")) ||
                       (!other.candidate.empty() && contains(image, "${CANDIDATE"));
  if (!run.surroundings.image_digest.empty() && !follows)
    tree.put("image", literal(pinned_image(run.surroundings), where));
}

void apply_overrides(Node& tree, const std::vector<Override>& overrides) {
  for (const Override& change : overrides) {
    if (change.key.starts_with("engine.") && !tree["engine"].is_map()) {
      Node engine = tree["engine"] ? tree["engine"] : tree["model"]["engine"];
      if (engine.is_scalar()) engine.put("extends", std::exchange(engine, {}));
      tree.put("engine", std::move(engine));
    }
    apply_override(tree, change);
  }
}

// Adds to `secrets` the variables whose values the run does not have.
Recipe recipe_of_run(const Run& run, const ReplayChanges& changes, PlaceMap& map,
                     std::set<std::string>& secrets) {
  Node tree = Node::from_json(run.recipe, {fs::path(run.dir) / "run.json"});
  if (!tree.is_map() || !tree["model"].is_map()) {
    throw InputError(tree.where,
                     "this run records no launch, so there is none to rebuild; to ask the same server again, "
                     "give this run to `eval` as its --baseline");
  }
  pin_recorded(tree, run, changes.target);
  secrets = refer_to_secrets(tree);
  map.apply(tree);
  apply_overrides(tree, changes.overrides);
  // An altered run must not count in the history of the cell that it came from.
  Axes axes = run.axes;
  const Axes::value_type altered{"repro", "altered"};
  if ((changes.failed_only || !changes.overrides.empty()) && std::ranges::count(axes, altered) == 0)
    axes.push_back(altered);
  Recipe recipe = read_recipe(std::move(tree), map.apply(run.recipe_dir), std::move(axes));
  for (const auto& [name, value] : run.inputs.variables) {
    if (contains(value, kRedacted)) {
      secrets.insert(name);
    } else {
      recipe.fallback_variables[name] = map.apply(value);
    }
  }
  return recipe;
}

// Less the sections of the other vendor, and of roles that it does not start.
Json parts_in_use(const Recipe& recipe, Json tree) {
  if (!tree.is_object()) return tree;
  for (const char* unused : {"amd", "nvidia", "server", "prefill", "decode", "router"}) {
    if (unused != recipe.vendor && std::ranges::count(recipe.roles(), unused) == 0) tree.erase(unused);
  }
  for (Json& child : tree) child = parts_in_use(recipe, std::move(child));
  return tree;
}

Replay replay_of(Recipe recipe, const std::set<std::string>& secrets = {}) {
  Replay replay;
  const std::string used = dump_json(parts_in_use(recipe, recipe.tree.to_json()));
  for (const std::string& name : named_variables(recipe.tree)) {
    if (!is_secret_name(name) && !secrets.contains(name)) continue;
    recipe.fallback_variables[name] = "";
    if (contains(used, "${" + name + (secrets.contains(name) ? "" : "}"))) replay.secrets.push_back(name);
  }
  replay.cell = read_cell(std::move(recipe));
  return replay;
}

Target target_of_run(const Run& run, const Recipe& recipe, Target target, PlaceMap& map) {
  if (!target.commit.empty() && !depends_on_commit(recipe)) {
    throw InputError({"--commit"},
                     "this run's recipe uses neither ${SOURCE} nor ${COMMIT}, so another commit would launch "
                     "the same thing; to try another image, pass --set image=NAME");
  }
  if (target.commit.empty() && run.base_from == "commit") target.commit = run.base.value_or("");
  if (target.candidate.empty()) target.candidate = map.apply(run.candidate);
  const fs::path patch = fs::path(run.dir) / kPatchFile;
  if (target.patch.empty() && fs::exists(patch)) target.patch = patch;
  const fs::path recorded = map.apply(run.inputs.repo);
  const bool needed = needs_checkout(recipe) || (!target.commit.empty() && fs::exists(recorded));
  if (target.repo.empty() && needed) target.repo = recorded;
  return complete_target(recipe, std::move(target));
}

// A sound engine also gets some questions wrong, and those are among the ones chosen. So the floor lies half
// way between none right and all the others right.
void keep_failed_questions(Replay& replay, const Run& run) {
  std::vector<int> rows;
  for (const Answer& answer : load_answers(run)) {
    if (!answer.correct) rows.push_back(answer.row);
  }
  for (const FailedRequest& failure : read_records<FailedRequest>(fs::path(run.dir) / "failures.jsonl"))
    rows.push_back(failure.row);
  if (rows.empty()) throw InputError({"--failed-only"}, "no question failed in this run");
  const auto failed = static_cast<double>(rows.size());
  const double usual = (1 - expected_accuracy(run).value_or(1)) * run.tally.answered;
  Recipe recipe = replay.cell.recipe;
  const Position where{"--failed-only"};
  recipe.tree.set("eval.rows", Node::from_json(rows, where));
  recipe.tree.set("gate.min_accuracy", {.where = where});
  if (run.outcome == Outcome::kAccuracyRegression) {
    const double floor = std::max(0.001, std::floor((failed - usual) / (2 * failed) * 1000) / 1000);
    recipe.tree.set("gate.min_accuracy", Node::from_json(floor, where));
  }
  replay.cell = read_cell(std::move(recipe));
  replay.reference = {};
  replay.notes.push_back(
      fmt::format("only the {} that failed are asked, so a pass is not the recipe's full gate",
                  count_of(rows.size(), "question")));
}

}  // namespace

Reference recorded_reference(const Run& run) {
  Reference reference{load_baseline(run)};
  if (!reference.baseline && run.gate.baseline_accuracy)
    reference.lost_baseline = {run.gate.baseline_accuracy};
  std::set<std::string> wanted;
  for (const Drift& drift : run.layout_drift) {
    if (drift.drifted) wanted.insert(drift.against);
  }
  if (wanted.empty()) return reference;
  std::set<fs::path, std::greater<>> beside;
  for (const auto& folder : fs::directory_iterator(fs::path(run.dir).parent_path())) beside.insert(folder);
  for (auto folder = beside.begin(); folder != beside.end() && !wanted.empty(); ++folder) {
    if (!fs::is_regular_file(*folder / "run.json")) continue;
    auto control = unless_damaged("a run", [&] { return load_run(*folder); });
    if (control && control->origin == "nightly" && control->started < run.started &&
        wanted.erase(control->cell) > 0)
      reference.controls.push_back(std::move(*control));
  }
  for (const std::string& cell : wanted)
    warn("the run of " + cell + " is not at hand to compare fingerprints with");
  return reference;
}

std::string pinned_image(const Surroundings& place) {
  if (place.image_digest.empty()) return place.image;
  return place.image.substr(0, place.image.find('@')) + "@" + place.image_digest;
}

bool depends_on_commit(const Recipe& recipe) {
  return needs_checkout(recipe) || contains(dump_json(recipe.tree.to_json()), "${COMMIT");
}

Recipe recorded_recipe(const Run& run, const ReplayChanges& changes) {
  PlaceMap map(changes.maps);
  std::set<std::string> secrets;
  return recipe_of_run(run, changes, map, secrets);
}

Replay rebuild_launch(const Run& run, const ReplayChanges& changes) {
  PlaceMap map(changes.maps);
  std::set<std::string> secrets;
  Recipe recipe = recipe_of_run(run, changes, map, secrets);
  Replay replay = replay_of(std::move(recipe), secrets);
  replay.target = target_of_run(run, replay.cell.recipe, changes.target, map);
  replay.reference = recorded_reference(run);
  // A verdict that took several launches may take them again.
  if (!run.gate.earlier_launches.empty()) replay.reference.launch_budget = replay.cell.gate.launches;
  if (const Strings restored = portable_settings(run); !restored.empty())
    replay.notes.push_back("set as in the recorded run's environment: " + join(restored, ", "));
  if (changes.failed_only) keep_failed_questions(replay, run);
  for (const std::string& name : map.unused())
    warn(fmt::format("--map: nothing in this run names '{}'", name));
  return replay;
}

Replay first_launch(Node tree, const ReplayChanges& changes) {
  if (changes.failed_only)
    throw InputError({"--failed-only"}, "a pasted command has no failed questions yet");
  PlaceMap(changes.maps).apply(tree);
  apply_overrides(tree, changes.overrides);
  Replay replay = replay_of(read_recipe(std::move(tree), fs::current_path(), {}, gpu_vendor()));
  replay.target = complete_target(replay.cell.recipe, changes.target);
  return replay;
}

}  // namespace evalbisect
