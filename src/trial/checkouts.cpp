#include "trial/checkouts.h"

#include <fmt/format.h>

#include "base/git.h"
#include "base/pattern.h"
#include "base/unicode.h"
#include "base/version_order.h"
#include "model/names.h"
#include "recipe/sources.h"
#include "trial/site.h"

namespace evalbisect {
namespace {

struct TreeOrder {
  std::string name, repo, revision;
  Build build;
  std::string patch;
};

TreeOrder order_dependency(const Experiment& experiment, const std::string& name,
                           const SourceRecord& record) {
  const Source* source = experiment.find_source(name);
  if (record.revision.empty())
    throw BuildFailed(fmt::format("{} does not say which revision of {} it needs", source->pin_file, name));
  const auto repo = try_repository(record.repo);
  if (repo && repo->find(record.revision) == record.revision)
    return {name, record.repo, record.revision, source->build, record.patch};
  if (source != nullptr && !source->package)
    throw BuildFailed(fmt::format("{} has no revision '{}'; fetch it there", record.repo, record.revision));
  TreeOrder order{name, "", "", experiment.packages.install};
  order.build.env.insert({{"PACKAGE", name}, {"VERSION", record.revision}});
  return order;
}

std::vector<TreeOrder> order_trees(const Experiment& experiment) {
  std::vector<TreeOrder> orders;
  const auto records = resolve_sources(experiment);
  const auto add = [&](const std::string& name) {
    const Source* source = experiment.find_source(name);
    if (records.contains(name) && !records.at(name).submodule && (source == nullptr || source->used))
      orders.push_back(order_dependency(experiment, name, records.at(name)));
  };
  for (const Source& source : experiment.sources) add(source.name);
  for (const auto& [name, record] : records) {
    if (experiment.find_source(name) == nullptr) add(name);
  }
  // Those that come before the last that the engine needs may be needed by that one.
  auto after = orders.begin();
  for (auto order = orders.begin(); order != orders.end(); ++order) {
    if (contains(experiment.build.command, variable_prefix(order->name))) after = order + 1;
  }
  const Pins& pins = experiment.pins;
  if (experiment.needs_checkout() && !(pins.repo + pins.candidate).empty())
    orders.insert(after, {"", pins.repo, pins.commit, experiment.build, pins.patch});
  return orders;
}

// A build is given the variables of the dependencies that it names, and so is made again when one of them
// moves.
BuildSpec spec_of(const TreeOrder& order, const Experiment& experiment, const Checkouts& earlier,
                  size_t trees) {
  Build build = order.build;
  // A release is the same whenever it is installed.
  if (!order.repo.empty())
    std::tie(build.clean, build.fresh) = std::tie(experiment.build.clean, experiment.build.fresh);
  const Environment variables = dependency_variables(experiment, earlier.folders());
  Strings mounts;
  for (const auto& [name, tree] : earlier.trees) {
    const std::string prefix = name.empty() ? "ENGINE_" : variable_prefix(name);
    if (!contains(build.command, prefix) && tree.builds_in_place) continue;
    build.env[prefix + "SOURCE"] = mounts.emplace_back(tree.dir);
    build.env[prefix + "BUILD"] = tree.identity;
    for (const char* key : {"COMMIT", "VERSION"})
      build.env[prefix + key] = name.empty() ? tree.commit : variables.at(prefix + key);
  }
  BuildSpec spec = build_spec(experiment, build, order.name, mounts);
  spec.patch = order.patch;
  spec.dependencies = trees - 1;
  for (const auto& [path, pin] : order.name.empty() ? experiment.pins.sources : SourcePins()) {
    if (pin.submodule) spec.submodules[path] = {pin.revision, pin.patch};
  }
  return spec;
}

}  // namespace

Environment Checkouts::folders() const {
  Environment folders;
  for (const auto& [name, tree] : trees) folders[name] = tree.dir;
  return folders;
}

bool Checkouts::all(bool Checkout::* property) const {
  return std::ranges::all_of(trees, [&](const auto& tree) { return tree.second.*property; });
}

Checkouts prepare_checkouts(const fs::path& workspace, const Experiment& experiment,
                            const std::stop_token& stop) {
  Checkouts checkouts;
  const std::vector<TreeOrder> orders = order_trees(experiment);
  for (const TreeOrder& order : orders) {
    try {
      Checkout tree = prepare_checkout(workspace, order.repo, order.revision,
                                       spec_of(order, experiment, checkouts, orders.size()), stop);
      tree.clean |= !order.name.empty() && order.repo.empty();
      checkouts.trees[order.name] = std::move(tree);
    } catch (const BuildFailed& failure) {
      if (order.name.empty()) throw;
      throw BuildFailed(order.name + ": " + failure.what(), failure.log());
    }
  }
  return checkouts;
}

bool are_built(const fs::path& workspace, const Experiment& experiment) {
  try {
    const std::vector<TreeOrder> orders = order_trees(experiment);
    return std::ranges::all_of(orders, [&](const TreeOrder& order) {
      return is_built(workspace, order.repo, order.revision, spec_of(order, experiment, {}, orders.size()));
    });
  } catch (const BuildFailed&) {
    return false;
  }
}

Strings list_releases(const Experiment& experiment, const std::string& package) {
  constexpr double kSeconds = 120;
  static const Pattern version(R"(^\(?v?(\d+(?:\.\d+)+(?:\.?post\d+)?)[,)]?$)");
  const CommandResult listed = run_command(
      {{"sh", "-ec", experiment.packages.releases}, {{"PACKAGE", package}}, experiment.recipe.dir}, kSeconds);
  if (!listed.status.ok())
    throw std::runtime_error(
        fmt::format("packages.releases {}: {}", listed.status.describe(), one_line(listed.error)));
  Strings releases;
  for (const std::string& word : split(replace_all(listed.output, "\n", " "), ' ')) {
    if (const auto match = version.find(trim(word))) releases.emplace_back(match->at(1));
  }
  std::ranges::sort(releases, is_older_version);
  releases.erase(std::ranges::unique(releases).begin(), releases.end());
  return releases;
}

}  // namespace evalbisect
