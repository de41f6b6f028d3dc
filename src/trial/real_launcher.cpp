#include "base/clock.h"
#include "base/git.h"
#include "base/hash.h"
#include "base/progress.h"
#include "base/unicode.h"
#include "recipe/recipe.h"
#include "recipe/sources.h"
#include "runner/providers/images.h"
#include "store/run_folder.h"
#include "trial/checkouts.h"
#include "trial/site.h"
#include "trial/trial.h"
#include "workspace/installation.h"
#include "workspace/worktree.h"

#include <fmt/format.h>

namespace evalbisect {
namespace {

// What the servers get from their host rather than from the recipe. A build may install anywhere, so under
// one only the variables count.
std::string installation_on(const Host& host, Experiment experiment) {
  experiment.pins = {.commit = "commit", .candidate = "candidate"};
  Supervised supervisor(host);
  std::string facts = supervisor.ask("environment").get<std::string>();
  if (experiment.builds()) return facts;
  for (const PlannedProcess& process : plan_without_tree(experiment).processes) {
    if (process.argv()[0] == self_path() || (!process.image.empty() && experiment.runner.container != "none"))
      continue;
    facts += supervisor.ask("programs", {{"argv", process.argv()}, {"env", process.env_changes()}})
                 .get<std::string>();
  }
  return experiment.engine.packages.empty() ? facts
                                            : facts + supervisor.run(experiment.engine.packages).output;
}

// A branch that moves must not change what a nightly or a search tests.
void pin_sources(Experiment& experiment) {
  for (const auto& [name, record] : resolve_sources(experiment)) {
    const Source* source = experiment.find_source(name);
    if (source == nullptr || experiment.pins.sources.contains(name)) continue;
    if (record.follows_engine && experiment.pins.repo.empty())
      throw InputError(fmt::format(
          "{}: {} is pinned in the engine's repository; pass --repo, or give the recipe a 'source'",
          experiment.label(), name));
    if (!source->package) Repository(source->repo).resolve(record.follows_engine ? "HEAD" : record.revision);
    if (!record.follows_engine) experiment.pins.sources[name] = record;
  }
}

}  // namespace

Experiment with_working_tree(Experiment experiment, const Store& store) {
  Pins& pins = experiment.pins;
  if (pins.repo.empty() || !pins.commit.empty() || !experiment.needs_checkout()) return experiment;
  pins.commit = Repository(pins.repo).resolve("HEAD");
  const auto [patch, added, too_large] = SourceRepo::open(pins.repo).edits(store.root());
  if (!too_large.empty())
    warn("untracked files over 1 MiB are left out unless you `git add` them: " +
         one_line(join(too_large, ", ")));
  if (!patch.empty()) {
    say(
        fmt::format("Testing {} with its uncommitted edits{}, so this run joins no baseline; --commit HEAD "
                    "leaves them out",
                    pins.repo, added.empty() ? "" : " and the new files " + one_line(join(added, ", "))));
  }
  pins.patch.insert(0, patch);
  return experiment;
}

Experiment RealLauncher::pin(Experiment experiment) {
  Pins& pins = experiment.pins;
  if (!pins.repo.empty()) {
    const Repository repo(pins.repo);
    pins.commit = repo.resolve(pins.commit.empty() ? "HEAD" : pins.commit);
    // A branch that the matrix names is that cell's own main line.
    pins.branch = experiment.recipe.matrix_names_commit ? "" : repo.side_branch(pins.commit);
  } else if (!experiment.build.command.empty() && pins.candidate.empty()) {
    throw InputError(experiment.label() +
                     ": there is nothing to build; pass --repo, or give the recipe a 'source'");
  }
  pin_sources(experiment);
  if (!pins.patch.empty() && !experiment.needs_checkout())
    throw InputError("--patch needs a recipe that runs from ${SOURCE}; this one would launch unpatched");
  const Plan plan = resolve_plan(experiment, preview_context(experiment));
  if (!plan.obstacles.empty()) throw InputError(plan.obstacles[0]);
  for (const std::string& warning : launch_warnings(experiment, plan)) warn(warning);
  expect_launch(experiment.runner, size_for(experiment.runner, demands_of(experiment, plan)));
  pin_questions(experiment);
  return experiment;
}

Experiment RealLauncher::identify(Experiment experiment) {
  const double start = now();
  const std::shared_ptr<Fleet> fleet = fleet_for(experiment);
  const Fleet::Member& first = fleet->members().front();
  const std::vector<Gpu>& gpus = first.facts.gpus;
  if (!gpus.empty() && !experiment.recipe.names_vendor && experiment.vendor != gpus[0].vendor)
    experiment = for_vendor(std::move(experiment), gpus[0].vendor);
  Pins& pins = experiment.pins;
  pins.hardware = fleet->kind();
  if (!experiment.build.exclusive &&
      Installation::is_needed(store_.root() / "workspace", build_spec(experiment, experiment.build)))
    builds_in_place_ = false;
  if (image_of(experiment, experiment.image).empty()) {
    pins.installation = sha256(installation_on(first.host, experiment)).substr(0, 16);
  } else if (!is_under_test(experiment.image)) {
    pins.image_digest = provide_recipe_image(first.host, experiment, experiment.image).digest;
  }
  for (const Service& service : experiment.services) {
    if (!image_of(experiment, service.image).empty() && !is_under_test(service.image))
      pins.role_digests[service.name] = provide_recipe_image(first.host, experiment, service.image).digest;
  }
  queued_ += now() - start;
  return experiment;
}

Strings RealLauncher::machines(const Experiment& experiment) {
  const std::vector<Demand> demands = demands_of(experiment, plan_without_tree(experiment));
  const auto is_placed = [](const Service& service) { return !service.host.text.empty(); };
  const auto has_port = [](const Service& service) {
    return std::ranges::any_of(service.ports, [](const Port& port) { return !port.fixed.text.empty(); });
  };
  if (!experiment.obstacle.empty() || std::ranges::any_of(experiment.services, is_placed)) return {};
  const bool share = std::ranges::none_of(experiment.services, has_port) &&
                     std::ranges::all_of(demands, [](const Demand& demand) { return demand.masks.empty(); });
  return room_for_launches(*fleet_for(experiment), experiment.runner, demands, share);
}

std::optional<std::string> RealLauncher::revert_patch(const Pins& pins, const std::string& commit) const {
  return SourceRepo::open(pins.repo).revert_patch(commit, pins.commit);
}

std::map<std::string, SourceRecord> RealLauncher::sources(const Experiment& experiment) const {
  return resolve_sources(experiment);
}

std::string RealLauncher::submodule_history(const Pins& pins, const std::string& path,
                                            const Strings& commits) {
  return evalbisect::submodule_history(store_.folder("workspace"), pins.repo, pins.commit, path, commits);
}

Strings RealLauncher::releases(const Experiment& experiment, const std::string& package) {
  return list_releases(experiment, package);
}

void RealLauncher::hold_image(const Run& run) {
  evalbisect::hold_image(run.surroundings.image, run.surroundings.image_digest);
  // The store's index leaves the processes out.
  for (const ProcessRecord& process :
       run.processes.empty() && !run.dir.empty() ? load_run(run.dir).processes : run.processes)
    evalbisect::hold_image(process.image, process.image_digest);
}

Launcher::Built RealLauncher::build(const Experiment& experiment, const std::stop_token& stop) {
  try {
    const Checkouts made = prepare_checkouts(store_.folder("workspace"), experiment, stop);
    return std::ranges::all_of(made.trees, [](const auto& tree) { return tree.second.build_log.empty(); })
               ? Built::kAlready
               : Built::kNow;
  } catch (const BuildFailed&) {
    return Built::kFailed;
  }
}

bool RealLauncher::is_built(const Experiment& experiment) {
  return are_built(store_.root() / "workspace", experiment);
}

bool RealLauncher::is_build_input(const Experiment& experiment, const std::string& path) const {
  return evalbisect::is_build_input({.inputs = experiment.build.inputs}, path);
}

void RealLauncher::say(const std::string& line) { evalbisect::say(line); }
void RealLauncher::warn(const std::string& line) { evalbisect::warn(line); }
void RealLauncher::show_status(const std::string& line) { evalbisect::show_status(line); }

}  // namespace evalbisect
