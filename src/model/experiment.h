#pragma once

#include <ranges>
#include <set>

#include "base/environment.h"
#include "model/engine.h"
#include "model/outcome.h"
#include "model/questions.h"
#include "model/runner_settings.h"

namespace evalbisect {

using Axes = std::vector<std::pair<std::string, std::string>>;  // A cell's place in its matrix.

// "name [tp=2, concurrency=8]"
std::string cell_label(const std::string& name, const Axes& axes);

// A filter is terms joined by commas, all of which must hold. A term is KEY=VALUE, where KEY is an axis or
// the end of one, or else a glob for the recipe's name or an axis's value.
bool cell_matches(const std::string& filter, const std::string& name, const Axes& axes);

// Whether an image is named after a commit, a version or the candidate.
inline bool is_under_test(const Text& image) {
  return contains(image.text, "${COMMIT") || contains(image.text, "${CANDIDATE") ||
         contains(image.text, "_COMMIT}") || contains(image.text, "_VERSION}");
}

// The revision of one of the engine's dependencies: a source of the recipe, a submodule, or a package.
struct SourcePin {
  std::string revision;  // A commit's hash, or a package's version.
  std::string patch;
  bool submodule = false;  // Its name is then its path.

  bool operator==(const SourcePin&) const = default;
};
EVALBISECT_FIELDS(SourcePin, revision, patch, submodule)
using SourcePins = std::map<std::string, SourcePin>;

// What is under test.
struct Pins {
  std::string repo;
  std::string commit;  // A revision, until Launcher::pin() makes it a hash.
  std::string candidate;
  std::string patch;       // A diff.
  Strings reverted;        // The commits that `patch` takes out, in a search.
  std::string machine;     // Where a search would have it run, as Launcher::machines() names it.
  std::string branch;      // The side branch that the commit is on. Empty on the main one, or if unknown.
  std::string merge_base;  // For the head of a pull request.
  SourcePins sources;      // Those that do not follow the engine's commit.

  // Found by Launcher::identify().
  std::string hardware;      // The kind of GPU, or else of CPU.
  std::string image_digest;  // Unless the image is named after the commit or candidate.
  Environment role_digests;  // The same for the images of single roles, by role.
  std::string installation;  // A hash of the programs and variables that the servers get from their host.
};
EVALBISECT_FIELDS(Pins, repo, commit, candidate, patch, reverted, machine, branch, merge_base, sources,
                  hardware, image_digest, role_digests, installation)

struct Build {
  std::string command;  // Empty: there is none.
  Strings inputs;
  double timeout = 4 * 3600;
  EnvironmentChanges env;
  bool clean = false;  // Never build on top of another commit's outputs.
  bool fresh = false;  // Nor reuse any, but those that this command made from nothing for this very commit.
  bool exclusive = false;  // Take it that the build installs outside its tree.
};
EVALBISECT_FIELDS(Build, command, inputs, timeout, env, clean, fresh, exclusive)

// One of a recipe's `sources`. docs/keys.md describes the keys.
struct Source {
  std::string name, repo;
  std::string commit;  // As written. Launcher::pin() puts it among the pins.
  std::string pin_file, pin_pattern;
  Build build;
  bool package = false;  // A version of it can be installed.
  bool used = false;     // It is built or installed, or the recipe names its variables.
};
EVALBISECT_FIELDS(Source, name, repo, commit, pin_file, pin_pattern, build, package, used)

// How to get any version of a Python package.
struct Packages {
  Build install;  // With no command, there is no way.
  std::string releases;
};
EVALBISECT_FIELDS(Packages, install, releases)

// A recipe's `expect`: a failure that counts as a pass.
struct Expectation {
  Outcome outcome = Outcome::kPass;
  std::string message;  // Must occur in the reason or at the end of the log, if given.
};
EVALBISECT_FIELDS(Expectation, outcome, message)

// The cell as it was written: for the run's record, and for `recipe` to edit.
struct WrittenRecipe {
  JsonText text;          // Complete in itself: the model's entry is in place, and there is no matrix.
  std::string dir;        // What its relative paths start from.
  Environment variables;  // The caller's that any part of it reads.
  bool names_vendor = false, matrix_names_commit = false;
  Strings warnings, layout_warnings;
};
EVALBISECT_FIELDS(WrittenRecipe, text, dir, variables, names_vendor, matrix_names_commit, warnings,
                  layout_warnings)

// One cell of a recipe: all that decides what is launched, what it is asked and how that is judged.
struct Experiment {
  std::string name;
  Axes axes;
  std::string model;
  Text model_path;
  std::string vendor;  // amd, nvidia or empty.
  Engine engine;
  Text engine_version;
  std::vector<Text> version_conditions;
  std::vector<Service> services;  // Side services, servers, router. Requests go to the last.
  Text image;
  Build build;
  std::vector<Source> sources;
  Packages packages;
  RunnerSettings runner;
  double startup_timeout = 1800, stall_timeout = 300;
  std::set<std::string> uses;  // Which of SOURCE, COMMIT, CANDIDATE and RECIPE_DIR the launch names.
  Environment variables;       // The others that it names, less the secrets.
  Pins pins;

  Questions questions;
  ProtocolSettings protocol;  // This and the rows to ask are found by Launcher::pin().
  std::vector<int> rows;
  Gate gate;
  std::optional<Expectation> expect;

  WrittenRecipe recipe;
  std::string obstacle;  // Why its runner or image could not be reached.

  // Each key lists the fields that it leaves out, so a new field counts by default.
  std::string launch_key() const;  // Equal: they may share a stack.
  std::string trial_key() const;   // Equal: their runs may stand in for each other.
  std::string series_key() const;  // Equal: their runs may be each other's baseline.

  std::string label() const { return cell_label(name, axes); }
  auto servers() const { return services | std::views::filter(&Service::is_server); }
  bool disaggregated() const { return !services.empty() && services.back().kind == Service::Kind::kRouter; }
  const Service& first_server() const { return *servers().begin(); }
  const Service& decoder() const { return *(services.end() - (disaggregated() ? 2 : 1)); }
  const Service& service(const std::string& role) const {
    return *std::ranges::find(services, role, &Service::name);
  }
  bool needs_checkout() const { return !build.command.empty() || uses.contains("SOURCE"); }
  bool uses_commit() const {
    return needs_checkout() || uses.contains("COMMIT") ||
           std::ranges::any_of(sources,
                               [](const Source& source) { return source.used && !source.pin_file.empty(); });
  }
  const Source* find_source(const std::string& source) const;
  bool builds() const;  // The engine, or any of its dependencies.
  bool installs_candidate() const { return contains(build.command, "CANDIDATE"); }
  bool uses_candidate() const { return installs_candidate() || uses.contains("CANDIDATE"); }
};
EVALBISECT_FIELDS(Experiment, name, axes, model, model_path, vendor, engine, engine_version,
                  version_conditions, services, image, build, sources, packages, runner, startup_timeout,
                  stall_timeout, uses, variables, pins, questions, protocol, rows, gate, expect, recipe,
                  obstacle)

// A series key is a hash of the fields that stores have always had in it, extended by any other that counts
// and is not at its default. So a new field changes no stored key. This is the second step.
std::string extend_series_key(const std::string& key, Experiment experiment);

// The indices of the experiments, in order, gathered into those that can share a launch.
std::vector<std::vector<size_t>> group_by_launch(const std::vector<Experiment>& experiments);

}  // namespace evalbisect
