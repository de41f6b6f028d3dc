#include "workflow/bisect/line.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

SearchLine line_of_commits(const Repository& repo, const Strings& commits, const std::string& candidate,
                           bool fix) {
  SearchLine line{.fix = fix};
  for (const std::string& commit : commits)
    line.points.push_back({commit, commit, candidate, repo.subject(commit)});
  return line;
}

Strings read_candidates(const fs::path& file) {
  Strings candidates;
  std::map<std::string, int> seen;
  Position where{file};
  for (const std::string& text : split(decode_text(read_file(file, size_t{16} << 20)), '\n')) {
    ++where.line;
    const std::string candidate(trim(text));
    if (candidate.empty() || candidate.starts_with('#')) continue;
    register_variable("CANDIDATE", candidate);
    if (const auto [first, added] = seen.emplace(candidate, where.line); !added) {
      throw InputError(where, fmt::format("'{}' is on line {} already", candidate, first->second));
    }
    candidates.push_back(candidate);
  }
  if (candidates.size() < 2)
    throw InputError({file}, "needs at least two candidates, one a line, oldest first");
  return candidates;
}

}  // namespace

Experiment experiment_at(Experiment cell, const SearchPoint& point) {
  if (point.commit.empty()) cell.pins.repo.clear();
  cell.pins.commit = point.commit;
  if (!point.candidate.empty()) cell.pins.candidate = point.candidate;
  for (const auto& [name, pin] : point.sources) cell.pins.sources[name] = pin;
  return cell;
}

SearchLine commit_line(const Repository& repo, const std::string& good, const std::string& bad,
                       const std::string& candidate, bool fix) {
  if (good == bad) throw InputError("the good and the bad commit are the same, " + good);
  fix |= repo.is_ancestor(bad, good);
  const std::string& oldest = fix ? bad : good;
  const std::string& newest = fix ? good : bad;
  const std::string base = repo.merge_base(oldest, newest).value_or(oldest);
  Strings commits = repo.first_parent_range(base, newest);
  // The culprit is confirmed against the point before it, which must therefore be its parent.
  const Strings parents = repo.parents(commits.front());
  commits.insert(commits.begin(), parents.empty() ? oldest : parents.front());
  SearchLine line = line_of_commits(repo, commits, candidate, fix);
  if (commits.front() != oldest) {
    line.side_end = oldest;
    line.notes.push_back(
        fmt::format("{:.10} is on a side branch, so the search starts where that left, at {}{:.10}", oldest,
                    base == oldest ? "" : "the merge base ", commits.front()));
  }
  return line;
}

std::vector<SearchLine> merged_lines(const Repository& repo, const SearchLine& outer,
                                     const SearchPoint& merge) {
  const Strings parents = repo.parents(merge.name);
  std::vector<SearchLine> lines;
  for (size_t side = 1; side < parents.size(); ++side) {
    Strings commits{merge.name};
    repo.walk_first_parents(parents[side], [&](const std::string& commit) {
      commits.push_back(commit);
      return !repo.is_ancestor(commit, parents.front());
    });
    std::ranges::reverse(commits);
    if (commits.size() <= 2) continue;
    SearchLine& line =
        lines.emplace_back(SearchLine{{}, outer.over, outer.pin, outer.source, outer.repo, outer.fix});
    for (const std::string& commit : commits) {
      SearchPoint& point = line.points.emplace_back(merge);
      if (commit == merge.name) continue;
      std::tie(point.name, point.subject) = std::pair(commit, repo.subject(commit));
      if (line.source.empty()) point.commit = commit;
      if (!line.source.empty()) point.sources[line.source] = {commit, "", line.pin.submodule};
    }
  }
  return lines;
}

SearchLine candidate_line(const fs::path& file, const std::string& good, const std::string& bad, bool fix) {
  const Strings candidates = read_candidates(file);
  const auto index_of = [&](const std::string& name, bool newest) -> size_t {
    if (name.empty()) return newest ? candidates.size() - 1 : 0;
    const auto found = std::ranges::find(candidates, name);
    if (found == candidates.end())
      throw InputError({file}, "has no line '" + name + "'" + suggest(name, candidates));
    return found - candidates.begin();
  };
  const size_t good_index = index_of(good, fix);
  const size_t bad_index = index_of(bad, !fix);
  if (good_index == bad_index) throw InputError({file}, "the good and the bad candidate are the same");
  SearchLine line{.over = "candidates", .fix = bad_index < good_index};
  for (size_t i = std::min(good_index, bad_index); i <= std::max(good_index, bad_index); ++i) {
    line.points.push_back({.name = candidates[i], .candidate = candidates[i]});
  }
  return line;
}

std::optional<std::string> commit_of_candidate(const Repository& repo, const std::string& candidate) {
  static const Pattern hash(R"((?:^|[^0-9A-Za-z])g?([0-9a-f]{7,40})(?:$|[^0-9A-Za-z]))");
  // A release's number only if nothing follows that marks another build, as a date or ".dev" does.
  static const Pattern release(R"((?:^|[:=/-])v?(\d+(?:\.\d+)+(?:rc\d+|\.post\d+)?)(?:$|-(?:cp|py)\d))");
  for (size_t from = 0; const auto match = hash.find(candidate, from);) {
    const std::string_view digits = match->at(1);
    if (auto commit = repo.find(std::string(digits)); commit && commit->starts_with(digits)) return commit;
    from = digits.data() + digits.size() - candidate.data();
  }
  const auto version = release.find(candidate);
  if (!version) return std::nullopt;
  const std::string number(version->at(1));
  const auto tagged = repo.find("refs/tags/v" + number);
  return tagged ? tagged : repo.find("refs/tags/" + number);
}

bool name_by_pattern(SearchLine& line, const std::string& older, const std::string& newer) {
  constexpr size_t kShortestHash = 7;
  const std::string& first = line.points.front().commit;
  for (size_t digits = first.size(); digits >= kShortestHash; --digits) {
    const auto name = [&](const SearchPoint& point) {
      return replace_all(older, first.substr(0, digits), point.commit.substr(0, digits));
    };
    if (name(line.points.back()) != newer) continue;
    Strings names;
    std::ranges::transform(line.points, std::back_inserter(names), name);
    for (size_t i = 0; i < names.size(); ++i) line.points[i].candidate = names[i];
    return true;
  }
  return false;
}

}  // namespace evalbisect
