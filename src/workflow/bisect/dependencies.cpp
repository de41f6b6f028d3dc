#include "workflow/bisect/dependencies.h"

#include <fmt/format.h>

#include "base/interrupt.h"
#include "model/differences.h"
#include "store/run_folder.h"
#include "workflow/bisect/findings.h"

namespace evalbisect {
namespace {

// Whether the good end could not be launched, or failed in another way than the bad end.
bool good_end_does_not_run(const Stage& stage) {
  const std::vector<RunEvidence> runs = evidence_at(stage, stage.line().good_end()).runs;
  return !runs.empty() && std::ranges::all_of(runs, [](const RunEvidence& run) {
    return run.reading == Reading::kUntestable && run.outcome != Outcome::kInfrastructure;
  });
}

}  // namespace

std::optional<Dependency> dependency_of(const BisectResult& result, const Experiment& cell) {
  if (result.dependency || result.verdict > SearchVerdict::kRange) return result.dependency;
  const Source* source = cell.find_source(result.source);
  Dependency found{result.source,
                   source != nullptr ? source->repo : "",
                   result.culprit,
                   result.subject,
                   "",
                   result.candidates,
                   result.confidence,
                   result.proof};
  if (result.stages.front().over == "releases") found.version = std::exchange(found.culprit, {}).value_or("");
  return found;
}

void DependencySearch::follow(const Stage& found) {
  const SearchLine& line = found.line();
  const SearchPoint& culprit = line.points[found.status().first];
  const SearchPoint& before = line.points[found.status().first - 1];
  if (line.over == "releases") {
    adopt(found);
    search_release(found);
  } else if (line.over == "pairs") {
    adopt(found);
  } else if (line.over_engine() && !line.fix) {
    follow_pins(before, culprit);
  }
  const bool is_image = line.over == "candidates" || (line.over_engine() && is_under_test(cell_.image));
  if (is_image && !line.fix && !result_.dependency)
    attempt("the image's packages", [&] { follow_packages(culprit); });
}

void DependencySearch::attempt(const std::string& what, const std::function<void()>& work) {
  try {
    if (search_.session.stop_reason().empty()) return work();
    result_.notes.push_back(
        fmt::format("the search did not go on into {}: {}", what, search_.session.stop_reason()));
  } catch (const Interrupted&) {
    return;
  } catch (const std::runtime_error& error) {
    result_.notes.push_back(fmt::format("the search could not go on into {}: {}", what, error.what()));
  }
}

bool DependencySearch::adopt(const Stage& stage) {
  BisectResult inner;
  adopt_findings(inner, stage);
  if (inner.verdict > SearchVerdict::kRange) return false;
  const SearchLine& line = stage.line();
  const std::string& name = line.points[stage.status().first].source;
  if (name.empty()) return true;  // A pair in which the engine moved.
  if (!result_.dependency) result_.dependency = Dependency{.name = name, .confidence = 1};
  Dependency& found = *result_.dependency;
  const Source* source = cell_.find_source(name);
  found.repo = line.repo ? line.repo->dir().string() : source != nullptr ? source->repo : "";
  std::tie(found.subject, found.candidates, found.proof) =
      std::tie(inner.subject, inner.candidates, inner.proof);
  found.confidence *= inner.confidence;
  found.moves_with_engine = line.over == "pairs";
  if (line.over == "releases") found.version = inner.culprit.value_or("");
  if (line.over_commits() || line.over == "pairs") found.culprit = inner.culprit;
  std::ranges::copy(inner.notes, std::back_inserter(result_.notes));
  return true;
}

void DependencySearch::follow_pins(const SearchPoint& good, const SearchPoint& bad) {
  std::vector<Move> moves;
  attempt("what the culprit pins",
          [&] { moves = moved_pins(cell_, *search_.repo, good, bad, search_.session.launcher); });
  bool found = false;
  for (const Move& move : moves) {
    if (!found) attempt(move.name, [&] { found = search_move(move, good, bad); });
  }
}

bool DependencySearch::search_move(const Move& move, const SearchPoint& good, const SearchPoint& bad) {
  SearchLine line = dependency_line(move, cell_, bad, search_.session.launcher, false);
  const bool went_back = line.fix;
  const std::unique_ptr<Stage> stage = search_line_(std::move(line));
  if (adopt(*stage)) {
    search_merge(*stage);
    if (went_back)
      result_.notes.push_back(
          fmt::format("the culprit moves {} back, to before the commit that fixed this", move.name));
    if (stage->line().over == "releases") search_release(*stage);
    return true;
  }
  if (good_end_does_not_run(*stage) && !went_back) {
    search_together(move, good, bad);
    return result_.dependency.has_value();
  }
  const SearchStage& inside = result_.stages.back();
  result_.notes.push_back(
      inside.verdict == SearchVerdict::kInconclusive || inside.verdict == SearchVerdict::kGradual
          ? fmt::format("it moves {}, and the search in there named nothing: {}", move.name, inside.reason)
          : fmt::format("it moves {0}, but fails with the old {0} too", move.name));
  return false;
}

void DependencySearch::search_merge(const Stage& stage) {
  const SearchLine& outer = stage.line();
  if (!outer.over_commits() || stage.status().verdict != SearchVerdict::kCulprit) return;
  for (SearchLine& line : merged_lines(*outer.repo, outer, outer.points[stage.status().first])) {
    const std::unique_ptr<Stage> inside = search_line_(std::move(line));
    if (inside->status().first != inside->line().last() && adopt(*inside)) return search_merge(*inside);
  }
}

bool DependencySearch::runs_at(const Experiment& probe, const SearchPoint& point) {
  constexpr size_t kEnough = 32;
  const StopRule stop = [answers = size_t{0}](std::span<const SentAnswer> next, bool certain) mutable {
    const size_t all = answers + next.size();
    if (certain) answers = all;
    return all >= kEnough;
  };
  const std::optional<Run> run =
      search_.session.obtain({{.experiment = experiment_at(probe, point), .stop_when = stop}})[0];
  if (!run || !run->is_evidence())
    throw std::runtime_error(run ? run->reason : search_.session.stop_reason());
  const bool has_symptom =
      result_.bad_run && same_failure(search_.session.store.find_run(*result_.bad_run), *run);
  return run->launched() && !run->untested && (!failure_of(*run) || has_symptom);
}

// The dependency changed its interface somewhere, and the culprit follows it. Up to there the engine stays
// behind.
void DependencySearch::search_together(const Move& move, const SearchPoint& good, const SearchPoint& bad) {
  const SearchLine behind = dependency_line(move, cell_, good, search_.session.launcher, false);
  SearchLine line = dependency_line(move, cell_, bad, search_.session.launcher, false);
  const Experiment probe = search_.probe_of(cell_, line);
  size_t works = 0;
  for (size_t fails = line.last() + 1; fails - works > 1;) {
    const size_t middle = (works + fails) / 2;
    (runs_at(probe, behind.points[middle]) ? works : fails) = middle;
  }
  std::copy_n(behind.points.begin(), works + 1, line.points.begin());
  const bool switches = works < line.last();
  const std::string meeting = switches ? line.points[works + 1].name : "";
  const bool of_commits = line.over_commits();
  if (of_commits) std::tie(line.over, line.repo) = std::pair("pairs", nullptr);
  line.notes.push_back(
      switches ? fmt::format("the engine and {0} must move together at {1:.10}, so they are searched as "
                             "pairs, in the order of time",
                             move.name, meeting)
               : fmt::format("the culprit does not run with the old {}, so that is searched with its parent",
                             move.name));
  const std::unique_ptr<Stage> stage = search_line_(std::move(line));
  if (!adopt(*stage)) {
    result_.notes.push_back(
        fmt::format("the search in {} named nothing: {}", move.name, result_.stages.back().reason));
    return;
  }
  Dependency& found = *result_.dependency;
  if (of_commits) found.repo = behind.repo->dir();
  found.moves_with_engine = switches;
  if (std::ranges::count(found.candidates, meeting) == 0) return;
  result_.notes.push_back(fmt::format(
      "the fault comes with the step that both take, so it may lie in the engine's change or in {}'s",
      move.name));
  found.culprit.reset();
}

void DependencySearch::search_release(const Stage& releases) {
  const SearchLine& line = releases.line();
  if (releases.status().verdict != SearchVerdict::kCulprit) return;
  const SearchPoint& first = line.points[releases.status().first];
  const SearchPoint& before = line.points[releases.status().first - 1];
  attempt("the commits of " + line.source, [&] {
    const Move move{line.source, line.fix ? first.name : before.name, line.fix ? before.name : first.name};
    if (!adopt(*search_line_(release_commits(move, cell_, first, line.fix))))
      result_.notes.push_back(fmt::format("the commits between the two releases of {} named nothing: {}",
                                          line.source, result_.stages.back().reason));
  });
}

void DependencySearch::follow_packages(const SearchPoint& image) {
  if (!result_.good_run || !result_.bad_run) return;
  const auto whole = [&](const std::string& id) { return load_run(search_.session.store.find_run(id).dir); };
  result_.packages = run_differences(whole(*result_.good_run), whole(*result_.bad_run));
  std::erase_if(result_.packages, [](const Difference& change) {
    return change.kind != "package" || change.name == "engine version";
  });
  std::vector<Move> moves;
  for (const Difference& change : result_.packages) {
    if (change.before && change.after) moves.push_back({change.name, *change.before, *change.after});
  }
  if (moves.empty()) return;
  if (cell_.packages.install.command.empty()) {
    result_.notes.emplace_back(
        "to find the package at fault, say in the recipe's packages.install how to install one");
    return;
  }
  const std::unique_ptr<Stage> packages = search_line_(package_line(moves, image));
  if (!adopt(*packages)) {
    result_.notes.push_back(
        packages->status().verdict == SearchVerdict::kInconclusive
            ? "the search of the packages named nothing: " + result_.stages.back().reason
            : "it fails with the good image's packages too, so look at what else the image holds");
    return;
  }
  if (packages->status().verdict != SearchVerdict::kCulprit) return;
  const size_t at = packages->status().first;
  SearchLine line =
      dependency_line(moves[at - 1], cell_, packages->line().points[at], search_.session.launcher, false);
  if (line.over == "releases") line.points[line.bad_end()].sources.erase(line.source);  // The image's own.
  const std::unique_ptr<Stage> releases = search_line_(std::move(line));
  if (adopt(*releases)) search_release(*releases);
}

}  // namespace evalbisect
