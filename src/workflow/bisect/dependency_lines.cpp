#include "workflow/bisect/dependency_lines.h"

#include <fmt/format.h>

#include "base/pinned.h"
#include "base/version_order.h"

namespace evalbisect {
namespace {

// The point at which the dependency is what it would be anyway pins nothing, so that earlier runs of it
// count.
SearchPoint point_of(const SearchLine& line, SearchPoint held, const std::string& revision,
                     const std::string& subject, const std::string& usual) {
  std::tie(held.name, held.subject, held.source) = std::tie(revision, subject, line.source);
  if (revision == usual) return held;
  held.sources[line.source] = {revision, "", line.pin.submodule};
  return held;
}

SearchLine commits_of(const Move& move, const fs::path& dir, bool submodule, const SearchPoint& held,
                      const std::string& usual, bool fix) {
  const auto repo = std::make_shared<const Repository>(dir);
  const auto commit = [&](const std::string& revision) {
    const auto found = commit_of_pin(*repo, revision);
    return found ? *found : repo->resolve(revision);
  };
  SearchLine line =
      commit_line(*repo, commit(move.good), commit(move.bad.empty() ? usual : move.bad), "", fix);
  std::tie(line.pin.submodule, line.source, line.repo) = std::tie(submodule, move.name, repo);
  for (SearchPoint& point : line.points) point = point_of(line, held, point.name, point.subject, usual);
  return line;
}

SearchLine releases_of(const Move& move, const Experiment& cell, const SearchPoint& held,
                       const std::string& usual, Launcher& launcher) {
  const std::string bad = move.bad.empty() ? usual : move.bad;
  if (bad.empty() || bad == move.good)
    throw InputError(fmt::format("--bad must be another version of {} than --good", move.name));
  SearchLine line{.over = "releases", .source = move.name, .fix = is_older_version(bad, move.good)};
  const auto [oldest, newest] = std::minmax(move.good, bad, is_older_version);
  Strings versions{oldest};
  std::ranges::copy_if(launcher.releases(cell, move.name), std::back_inserter(versions),
                       [&, from = oldest, to = newest](const std::string& version) {
                         return is_older_version(from, version) && is_older_version(version, to) &&
                                !to.starts_with(version + "+");
                       });
  versions.push_back(newest);
  for (const std::string& version : versions) line.points.push_back(point_of(line, held, version, "", usual));
  return line;
}

}  // namespace

std::vector<Move> moved_pins(const Experiment& cell, const Repository& engine, const SearchPoint& good,
                             const SearchPoint& bad, const Launcher& launcher) {
  std::vector<Move> moves;
  const auto before = launcher.sources(experiment_at(cell, good));
  for (const auto& [name, source] : launcher.sources(experiment_at(cell, bad))) {
    const std::string old = before.contains(name) ? before.at(name).revision : "";
    if (source.follows_engine && !old.empty() && !source.revision.empty() && old != source.revision)
      moves.push_back({name, old, source.revision});
  }
  for (const std::string& path : engine.changed_paths(good.commit, bad.commit)) {
    const auto from = engine.submodule_commit(good.commit, path);
    const auto to = engine.submodule_commit(bad.commit, path);
    if (from && to && cell.needs_checkout()) moves.push_back({path, *from, *to});
  }
  return moves;
}

SearchLine dependency_line(const Move& move, const Experiment& cell, const SearchPoint& held,
                           Launcher& launcher, bool fix) {
  const Experiment at = experiment_at(cell, held);
  const auto records = launcher.sources(at);
  const std::string usual = records.contains(move.name) ? records.at(move.name).revision : "";
  const Source* source = cell.find_source(move.name);
  if (const auto engine =
          source == nullptr && !held.commit.empty() ? try_repository(at.pins.repo) : nullptr) {
    if (const auto recorded = engine->submodule_commit(held.commit, move.name)) {
      if (!cell.needs_checkout())
        throw InputError("the recipe does not run from ${SOURCE}, where the submodule " + move.name +
                         " lies");
      Strings wanted{*recorded};
      std::ranges::copy_if(Strings{move.good, move.bad}, std::back_inserter(wanted),
                           [](const std::string& id) { return id.size() == 40 && is_commit_hash(id); });
      return commits_of(move, launcher.submodule_history(at.pins, move.name, wanted), true, held,
                        usual.empty() ? *recorded : usual, fix);
    }
  }
  if (source == nullptr && cell.packages.install.command.empty()) {
    Strings names;
    for (const Source& known : cell.sources) names.push_back(known.name);
    throw InputError(fmt::format("'{}' is neither one of the recipe's sources nor the path of a submodule{}",
                                 move.name, suggest(move.name, names)));
  }
  if (source != nullptr && !source->used)
    throw InputError(fmt::format(
        "the recipe neither builds {} nor names its variables, so every revision would launch the same",
        move.name));
  const bool is_version =
      contains(move.good, ".") && std::isdigit(static_cast<unsigned char>(move.good[0])) != 0;
  if (source == nullptr || (source->package && (is_version || source->repo.empty())))
    return releases_of(move, cell, held, usual, launcher);
  return commits_of(move, source->repo, false, held, usual, fix);
}

SearchLine release_commits(const Move& move, const Experiment& cell, const SearchPoint& held, bool fix) {
  const Source* source = cell.find_source(move.name);
  if (source == nullptr || source->repo.empty())
    throw InputError(fmt::format("the recipe's sources give no repository for {}", move.name));
  const auto tag = [](const std::string& version) { return version.substr(0, version.find('+')); };
  return commits_of({move.name, tag(move.good), tag(move.bad)}, source->repo, false, held, "", fix);
}

SearchLine package_line(const std::vector<Move>& packages, const SearchPoint& held) {
  SearchLine line{.points = {held}, .over = "packages"};
  line.points[0].name = "none";
  line.points[0].subject = "every package as in the good image";
  for (const Move& package : packages) line.points[0].sources[package.name] = {package.good};
  for (const Move& package : packages) {
    SearchPoint point = line.points.back();
    point.sources.erase(package.name);
    point.name = point.source = package.name;
    point.subject = package.good + " to " + package.bad;
    line.points.push_back(std::move(point));
  }
  return line;
}

SearchLine paired_line(const SearchLine& one, const SearchLine& other, const Repository* engine) {
  if (!one.over_commits() || !other.over_commits() || one.fix || other.fix)
    throw InputError("only two repositories that both moved forward can be searched in pairs");
  const auto time_of = [&](const SearchLine& line, size_t point) {
    return point > line.last() ? INT64_MAX
                               : (line.repo ? line.repo.get() : engine)->commit_time(line.points[point].name);
  };
  SearchLine pairs{.over = "pairs"};
  for (size_t first = 0, second = 0, moved = 0; first <= one.last() && second <= other.last();) {
    SearchPoint point = moved == 0 ? one.points[first] : other.points[second];
    point.commit = other.points[second].commit;
    point.sources = one.points[first].sources;
    point.sources.insert(other.points[second].sources.begin(), other.points[second].sources.end());
    // Its pin would otherwise follow the engine's commit.
    if (first < one.last()) point.sources[one.source] = {one.points[first].name, "", one.pin.submodule};
    pairs.points.push_back(std::move(point));
    moved = time_of(one, first + 1) <= time_of(other, second + 1) ? 0 : 1;
    ++(moved == 0 ? first : second);
  }
  pairs.notes.push_back(fmt::format(
      "{} and {} must move together, so their commits are searched as pairs, in the order of time",
      other.source.empty() ? "the engine" : other.source, one.source));
  return pairs;
}

}  // namespace evalbisect
