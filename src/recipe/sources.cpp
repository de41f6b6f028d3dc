#include "recipe/sources.h"

#include <fmt/format.h>

#include "base/pattern.h"
#include "base/pinned.h"
#include "model/names.h"

namespace evalbisect {
namespace {

constexpr size_t kMostSources = 64;

// A path given on the command line has no line, and is relative to the caller.
std::string repo_path(const Node& repo, const Experiment& experiment, const Variables& variables) {
  if (!repo) return "";
  return fs::absolute(fs::path(repo.where.line > 0 ? experiment.recipe.dir : "") / variables.expand(repo))
      .lexically_normal();
}

// The script is not expanded: the shell reads its variables from the environment, so a value stays a value.
Build read_build(const Node& script, const Node& section, const Variables& variables) {
  Build build{script.string(), section["inputs"].strings(), section["timeout"].seconds(Build().timeout)};
  for (const Node& entry : section["env"].entries())
    build.env[entry.key] = entry ? std::optional(variables.expand(entry)) : std::nullopt;
  if (contains(build.command, "RECIPE_DIR")) build.env["RECIPE_DIR"] = variables.expand("${RECIPE_DIR}", {});
  return build;
}

Source read_dependency(const Node& section, const Experiment& experiment, const Variables& variables,
                       const std::string& recipe) {
  static const Pattern usable("^[a-z][a-z0-9_.-]{0,63}$");
  if (!usable.found_in(section.key) || section.key == "engine" || section.key == "image")
    section.fail(
        "a source's name is small letters, digits, '.', '-' and '_', and neither 'engine' nor 'image'");
  Source source{section.key, repo_path(section["repo"], experiment, variables),
                variables.expand(section["commit"])};
  source.package = section["package"].boolean();
  if (section["build"])
    source.build = read_build(section["build"].require("command"), section["build"], variables);
  if (const Node& pin = section["pinned_in"]) {
    source.pin_file = fs::path(pin.require("file").string()).lexically_normal();
    source.pin_pattern = pin.require("match").string();
    static_cast<void>(Pattern(source.pin_pattern, pin["match"].where));
    if (Pattern(source.pin_pattern + "|").find("")->size() < 2)
      pin["match"].fail("'match' needs a group in parentheses around the revision");
  }
  if (source.package && experiment.packages.install.command.empty())
    section["package"].fail("a package needs 'packages.install', which says how to install a version");
  if (!source.package) section.require("repo");
  const std::string prefix = variable_prefix(source.name);
  source.used = source.package || !source.build.command.empty() || contains(recipe, prefix + "SOURCE") ||
                contains(recipe, prefix + "COMMIT");
  return source;
}

}  // namespace

void read_sources(Experiment& experiment, const Node& tree, const Variables& variables) {
  experiment.pins.repo = repo_path(tree["source"]["repo"], experiment, variables);
  experiment.pins.commit = variables.expand(tree["source"]["commit"]);
  if (tree["build"])
    experiment.build = read_build(tree["build"].require("command"), tree["build"], variables);
  Node uses = tree;
  for (const char* key : {"sources", "description"}) uses.erase(key);
  std::string text = dump_json(uses.to_json());
  if (const Node& packages = tree["packages"]) {
    experiment.packages = {read_build(packages.require("install"), packages, variables),
                           packages["releases"].string(R"(python3 -m pip index versions "$PACKAGE")")};
    if (!contains(text, "${PACKAGES"))
      packages.fail(
          "no server would see these packages; give them ${PACKAGES}, as in env: {PYTHONPATH: "
          "\"${PACKAGES}\"}");
  }
  if (tree["sources"].entries().size() > kMostSources)
    tree["sources"].fail(fmt::format("the limit is {} sources", kMostSources));
  for (const Node& section : tree["sources"].entries()) text += section["build"]["command"].text;
  for (const Node& section : tree["sources"].entries()) {
    if (section) experiment.sources.push_back(read_dependency(section, experiment, variables, text));
  }
}

std::map<std::string, SourceRecord> resolve_sources(const Experiment& experiment) {
  const Pins& pins = experiment.pins;
  std::map<std::string, SourceRecord> found;
  for (const auto& [name, pin] : pins.sources) found[name] = {pin};
  for (const Source& source : experiment.sources) {
    const bool is_held = found.contains(source.name);
    // A package that nothing chooses stays as the image has it.
    if (!is_held && source.package && source.commit.empty() && source.pin_file.empty()) continue;
    SourceRecord& record = found[source.name];
    record.repo = source.repo;
    if (is_held) continue;
    record.follows_engine = source.commit.empty() && !source.pin_file.empty();
    record.revision = source.commit.empty() ? "HEAD" : source.commit;
    if (record.follows_engine) {
      const auto engine = try_repository(pins.repo);
      const auto commit = engine ? engine->find(pins.commit.empty() ? "HEAD" : pins.commit) : std::nullopt;
      record.revision =
          commit ? read_pin(*engine, *commit, pins.patch, source.pin_file, source.pin_pattern).value_or("")
                 : "";
    }
    static const Pattern version(R"(^\d+(?:[.!]|$))");
    const bool is_release = source.package && version.found_in(record.revision);
    if (const auto own = is_release || record.revision.empty() ? nullptr : try_repository(source.repo))
      record.revision = commit_of_pin(*own, record.revision).value_or(record.revision);
  }
  return found;
}

}  // namespace evalbisect
