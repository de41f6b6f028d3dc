#include <fmt/format.h>

#include "base/pattern.h"
#include "base/progress.h"
#include "base/secrets.h"
#include "recipe/edit/editor.h"
#include "recipe/edit/rewrite.h"
#include "recipe/matrix.h"
#include "recipe/paste/pasted.h"
#include "recipe/reader.h"

namespace evalbisect {
namespace {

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
void pin_recorded(Node& tree, const Run& run, const Pins& other) {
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
  Node sources = tree["sources"];
  for (Node& section : sources.children) {
    if (!run.sources.contains(section.key)) continue;
    const SourceRecord& source = run.sources.at(section.key);
    if (!source.follows_engine) section.put("commit", literal(source.revision, where));
    if (!source.repo.empty()) section.put("repo", literal(source.repo, where));
  }
  if (sources) tree.put("sources", std::move(sources));
  const auto pin_image = [&](const std::string& key, const auto& place) {
    const std::string& image = tree.at_path(key).text;
    const bool follows = (!other.commit.empty() && contains(image, "${COMMIT")) ||
                         (!other.candidate.empty() && contains(image, "${CANDIDATE"));
    if (!place.image_digest.empty() && !follows) tree.set(key, literal(pinned_image(place), where));
  };
  pin_image("image", run.surroundings);
  for (const ProcessRecord& process : run.processes)
    pin_image((tree["services"][process.role] ? "services." : "roles.") + process.role + ".image", process);
}

// Less the sections of the other vendor, and of roles that it does not start.
Json parts_in_use(const Experiment& experiment, Json tree) {
  if (!tree.is_object()) return tree;
  for (const char* unused : {"amd", "nvidia", "server", "prefill", "decode", "router"}) {
    if (unused != experiment.vendor && std::ranges::count(experiment.services, unused, &Service::name) == 0)
      tree.erase(unused);
  }
  for (Json& child : tree) child = parts_in_use(experiment, std::move(child));
  return tree;
}

// `hidden` are variables whose values were removed, whatever their names.
Replay read_replay(Node tree, const ReplayChanges& changes, ReadContext context,
                   const std::set<std::string>& hidden) {
  for (const Override& change : parse_overrides(changes.sets)) apply_override(tree, change);
  std::set<std::string> names = named_variables(dump_json(tree.to_json()));
  const auto is_secret = [&](const std::string& name) {
    return is_secret_name(name) || hidden.contains(name);
  };
  for (const std::string& name : names) {
    if (is_secret(name)) context.fallback[name] = "";
  }
  Replay replay{read_experiment(tree, context)};
  const std::string used = dump_json(parts_in_use(replay.experiment, tree.to_json()));
  if (!tree["eval"]["api_key"]) names.insert("OPENAI_API_KEY");
  for (const std::string& name : names) {
    const bool needed = is_secret(name) && contains(used, "${" + name + (hidden.contains(name) ? "" : "}"));
    if (needed) replay.secrets.push_back(name);
    if (needed || !env_value(name.c_str()).empty()) replay.variables.push_back(name);
  }
  Pins& pins = replay.experiment.pins;
  const Pins& given = changes.pins;
  pins = {given.repo.empty() ? pins.repo : given.repo, given.commit.empty() ? pins.commit : given.commit,
          given.candidate, given.patch};
  return replay;
}

}  // namespace

Replay replay_of_run(const Run& run, const ReplayChanges& changes) {
  Node tree = Node::from_json(run.recipe.parse(), {fs::path(run.dir) / "run.json"});
  if (!tree.is_map() || !tree["model"].is_map()) {
    tree.fail(
        "this run records no launch, so there is none to rebuild; to ask the same server again, give this "
        "run to `eval` as its --baseline");
  }
  pin_recorded(tree, run, changes.pins);
  std::set<std::string> hidden = refer_to_secrets(tree);
  PlaceMap map(changes.maps);
  map.apply(tree);
  ReadContext context{map.apply(run.recipe_dir), run.axes};
  // An altered run must not count in the history of the cell that it came from.
  const Axes::value_type altered{"repro", "altered"};
  if ((changes.failed_only || !changes.sets.empty()) && std::ranges::count(run.axes, altered) == 0)
    context.axes.push_back(altered);
  for (const auto& [name, value] : run.inputs.variables) {
    if (contains(value, kRedacted)) hidden.insert(name);
    context.fallback[name] = map.apply(value);
  }
  Replay replay = read_replay(std::move(tree), changes, context, hidden);

  Pins& pins = replay.experiment.pins;
  if (!changes.pins.commit.empty() && !replay.experiment.uses_commit()) {
    throw InputError({"--commit"},
                     "this run's recipe uses neither ${SOURCE} nor ${COMMIT}, so another commit would launch "
                     "the same thing; to try another image, pass --set image=NAME");
  }
  if (pins.commit.empty() && run.base_from == "commit") pins.commit = run.base.value_or("");
  for (const auto& [name, source] : run.sources) {
    if (replay.experiment.find_source(name) == nullptr || !source.patch.empty()) pins.sources[name] = source;
  }
  if (pins.candidate.empty()) pins.candidate = map.apply(run.candidate);
  if (run.patched && !changes.replaces_patch) pins.patch = read_file(fs::path(run.dir) / kPatchFile);
  if (run.patched && (changes.replaces_patch || !changes.pins.commit.empty())) {
    warn(replay.notes.emplace_back(fmt::format(
        "the run's own edits, {}/{}, are {}", run.dir, kPatchFile,
        changes.replaces_patch ? "left out: --patch takes their place"
                               : "applied to this commit too; --patch /dev/null leaves them out")));
  }
  const std::string repo = map.apply(run.inputs.repo);
  if (pins.repo.empty() &&
      (replay.experiment.needs_checkout() ||
       std::ranges::any_of(run.sources, [](const auto& source) { return source.second.follows_engine; }) ||
       (!pins.commit.empty() && fs::exists(repo))))
    pins.repo = repo;
  if (const Strings restored = portable_settings(run); !restored.empty())
    replay.notes.push_back("set as in the recorded run's environment: " + join(restored, ", "));
  for (const std::string& name : map.unused())
    warn(fmt::format("--map: nothing in this run names '{}'", name));
  return replay;
}

Replay replay_of_command(std::string_view text, const ReplayChanges& changes,
                         const std::string& machine_vendor) {
  if (changes.failed_only)
    throw InputError({"--failed-only"}, "a pasted command has no failed questions yet");
  Node tree = recipe_from_command(text);
  PlaceMap(changes.maps).apply(tree);
  return read_replay(std::move(tree), changes, {fs::current_path(), {}, machine_vendor}, {});
}

}  // namespace evalbisect
