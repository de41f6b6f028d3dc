#include "trial/source.h"

#include "base/git.h"
#include "base/process.h"
#include "trial/site.h"

namespace evalbisect {
namespace {

CommitHistory history_of(const Target& target) {
  if (!fs::exists(target.repo)) return {};
  return {[target] { return Repository(target.repo).last_release_tag(target.commit); },
          [target](const std::string& revision) {
            const Repository repository(target.repo);
            return repository.is_ancestor(repository.resolve(revision), target.commit);
          }};
}

}  // namespace

Target complete_target(const Recipe& recipe, Target target) {
  const Variables variables = launch_variables(recipe, {.caller = current_environment()});
  const Node& repo = recipe.tree["source"]["repo"];
  const Node& commit = recipe.tree["source"]["commit"];
  if (target.repo.empty() && repo)
    target.repo = (repo.where.line > 0 ? recipe.dir : fs::path()) / variables.expand(repo);
  if (!target.repo.empty()) target.repo = fs::absolute(target.repo).lexically_normal();
  if (commit && (target.commit.empty() || (recipe.commit_from_matrix && !target.overrides_matrix)))
    target.commit = variables.expand(commit);
  if (target.commit.empty() && !target.repo.empty()) target.commit = "HEAD";
  return target;
}

Target resolve_target(const Recipe& recipe, Target target) {
  target = complete_target(recipe, std::move(target));
  if (!target.repo.empty()) {
    target.commit = Repository(target.repo).resolve(target.commit);
  } else if (recipe.tree["build"] && target.candidate.empty()) {
    recipe.tree["build"].fail("there is nothing to build; pass --repo, or give the recipe a 'source'");
  }
  return target;
}

bool needs_checkout(const Recipe& recipe) {
  return recipe.tree["build"] || contains(dump_json(recipe.tree.to_json()), "${SOURCE");
}

BuildSpec build_spec(const Recipe& recipe, const Target& target) {
  const Node& build = recipe.tree["build"];
  // The script is not expanded: the shell reads its variables from the environment, so a value stays a value.
  BuildSpec spec{
      .command = build["command"].string(), .inputs = build["inputs"].strings(), .patch = target.patch};
  spec.clean = target.clean_build;
  spec.timeout = build["timeout"].seconds(spec.timeout);
  const Variables variables = launch_variables(recipe, {.caller = current_environment()});
  for (const Node& entry : build["env"].entries())
    spec.env[entry.key] = entry ? std::optional(variables.expand(entry)) : std::nullopt;
  if (contains(spec.command, "RECIPE_DIR")) spec.env["RECIPE_DIR"] = variables.expand("${RECIPE_DIR}", {});
  if (contains(spec.command, "CANDIDATE") && !target.candidate.empty())
    spec.env["CANDIDATE"] = target.candidate;
  place_build(spec, recipe, target);
  return spec;
}

PlanContext preview_context(const Target& target) {
  const bool installs = target.repo.empty() && !target.candidate.empty();
  return {.caller = current_environment(),
          .subject = {installs ? fs::path("/checkout") : target.repo, target.commit, target.candidate},
          .history = history_of(target),
          .scratch = "/tmp",
          .self = self_path()};
}

}  // namespace evalbisect
