#include "workflow/triage/failures.h"

#include <algorithm>
#include <ranges>

#include "base/git.h"
#include "store/records.h"
#include "store/run_folder.h"
#include "workflow/baselines.h"
#include "workflow/symptom.h"

namespace evalbisect {
namespace {

struct FailingCell {
  const Experiment* cell;
  const Run* run;
  std::optional<Run> last_pass;
  TriagedCell entry;
  std::string since;
  double cost = 0;
};

// `failure` has lost more than its quarantine allows, and `run` had only the known loss.
bool had_only_known_loss(const Run& run, const Run& failure) {
  const auto& entry = failure.quarantine;
  return entry && entry->state == QuarantineState::kChanged && run.started < failure.started &&
         failure.outcome == Outcome::kAccuracyRegression && run.outcome == failure.outcome &&
         (run.quarantined() || run.id == entry->known_run);
}

std::optional<Run> last_pass_behind(const Run& failure, const std::string& origin, const Store& store,
                                    Ancestry& ancestry, const std::optional<std::string>& before = {}) {
  const std::vector<Run> runs = ancestry.runs_behind(failure.pins(), store.runs({.series = failure.series}));
  const auto found = std::find_if(runs.rbegin(), runs.rend(), [&](const Run& run) {
    // For a test case that fails beside a known one, it is the last run in which only the known one failed.
    const bool passed_a_case = run.outcome == Outcome::kCheckFailed && run.command &&
                               run.command->names_all_failures() && run.started < failure.started &&
                               !newly_failing(run, failure).empty();
    return (run.outcome == Outcome::kPass || passed_a_case || had_only_known_loss(run, failure)) &&
           run.origin == origin && (!before || run.started < *before);
  });
  if (found == runs.rend()) return std::nullopt;
  return unless_damaged("run " + found->id, [&] { return load_run(found->dir); });
}

bool comes_and_goes(const Triage& triage) {
  return triage.bisect && triage.bisect->symptom.intermittent && triage.finished;
}

size_t passes_since(const Run& failure, const Store& store, const std::optional<std::string>& before = {}) {
  return std::ranges::count_if(store.runs({.series = failure.series}), [&](const Run& run) {
    return run.outcome == Outcome::kPass && run.origin == "nightly" && run.started > failure.started &&
           (!before || run.started < *before) && run.branch == failure.branch &&
           (failure.patched || !run.patched);
  });
}

void note_earlier_nights(OpenFailure& open, const Store& store, Ancestry& ancestry) {
  const Run& failure = open.triage.failure;
  std::vector<Run> nights = ancestry.runs_behind(failure.pins(), store.runs({.series = failure.series}));
  std::erase_if(nights,
                [&](const Run& run) { return run.origin != "nightly" || run.started >= failure.started; });
  const auto last_pass = std::ranges::find(nights, open.last_pass ? open.last_pass->id : "", &Run::id);
  const auto red = std::find_if(last_pass, nights.end(), [&](const Run& run) {
    return run.id != last_pass->id && is_fault(run.outcome);
  });
  if (red != nights.end()) open.first_red = *red;
  nights.erase(nights.begin(), nights.end() - static_cast<ptrdiff_t>(std::min(nights.size(), kRecentNights)));
  // A steady fault that had a culprit and went away is over, and so is whatever came before it.
  for (const Triage& solved : stored_triages(store, nights)) {
    if (!solved.bisect || !solved.bisect->culprit || comes_and_goes(solved) ||
        passes_since(solved.failure, store) == 0)
      continue;
    const auto last =
        std::find_first_of(nights.rbegin(), nights.rend(), solved.runs.begin(), solved.runs.end(),
                           [](const Run& run, const std::string& id) { return run.id == id; });
    nights.erase(nights.begin(), last.base());
  }
  const Run* first = nullptr;
  for (const Run& night : nights) {
    if (same_symptom(failure, night) && open.earlier_nights++ == 0) first = &night;
  }
  if (first != nullptr)
    open.pass_before_them = last_pass_behind(*first, "nightly", store, ancestry, first->started);
}

bool still_stands(const Triage& triage, const Store& store, const std::optional<std::string>& when = {}) {
  return triage.cause != FailureCause::kFlaky &&
         passes_since(triage.failure, store, when) < (comes_and_goes(triage) ? kRecentNights : 1);
}

bool needs_triage(const Run& run) { return is_fault(run.outcome) && !run.expected && !run.quarantined(); }

FailingCell failing_cell(const Run& run, const Store& store, Ancestry& ancestry,
                         const std::optional<std::string>& when = {}) {
  FailingCell failing{nullptr, &run, last_pass_behind(run, "nightly", store, ancestry, when)};
  failing.entry = {run.cell, run.series, failing.last_pass ? failing.last_pass->id : ""};
  if (!failing.last_pass) failing.last_pass = last_pass_behind(run, "run", store, ancestry, when);
  if (const auto& pass = failing.last_pass)
    failing.since =
        trim(join({pass->base.value_or(""), pass->candidate, pinned_image(pass->surroundings)}, " "));
  for (const auto& [name, source] : failing.last_pass ? failing.last_pass->sources : decltype(run.sources)())
    failing.since += " " + source.revision;
  return failing;
}

// Launches of under a second or two differ only by chance.
double gpu_seconds(const Experiment& cell, const Run& run) {
  double seconds = 0;
  for (const auto& [phase, spent] : run.seconds) seconds += phase == "build" ? 0 : spent;
  double cost = 0;
  for (const Service& server : cell.servers()) cost += server.layout.ranks() * std::max(seconds, 10.0);
  return cost;
}

bool lists(const Triage& triage, const FailingCell& failing) {
  return std::ranges::any_of(triage.cells, [&](const TriagedCell& cell) {
    return cell.series == failing.entry.series &&
           (cell.last_pass == failing.entry.last_pass || comes_and_goes(triage));
  });
}

bool is_reverted(const std::string& dir, const std::optional<std::string>& culprit, const std::string& from,
                 const std::string& to) {
  const auto repo = culprit && !from.empty() && !to.empty() ? try_repository(dir) : nullptr;
  if (!repo || !repo->find(*culprit) || !repo->find(from) || !repo->find(to) || !repo->is_ancestor(from, to))
    return false;
  return std::ranges::any_of(repo->first_parent_range(from, to), [&](const std::string& commit) {
    return repo->says_it_reverts(commit, *culprit);
  });
}

bool culprit_is_reverted(const Triage& triage, const Run& tonight) {
  if (!triage.bisect) return false;
  const auto& inner = triage.bisect->dependency;
  return is_reverted(tonight.inputs.repo, triage.bisect->culprit, triage.failure.base.value_or(""),
                     tonight.base.value_or("")) ||
         (inner && is_reverted(inner->repo, inner->culprit, triage.failure.revision_of(inner->name),
                               tonight.revision_of(inner->name)));
}

// With no pass to go by, only cells of one night are taken to fail alike.
bool covers(const Triage& triage, const FailingCell& failing, bool tonight) {
  return accounts_for(triage.failure, *failing.run) && triage.failure.branch == failing.run->branch &&
         triage.failure.patched == failing.run->patched &&
         (lists(triage, failing) || (triage.since == failing.since && (tonight || !failing.since.empty()))) &&
         !culprit_is_reverted(triage, *failing.run);
}

// An unfinished triage needs its own cell and its first run.
std::optional<OpenFailure> take_up(Triage triage, std::span<const FailingCell> failing, const Store& store) {
  const fs::path dir = store.root() / "runs" / fs::path(triage.failure.id).filename();
  triage.known = triage.finished;
  if (triage.finished) return OpenFailure{std::move(triage)};
  const auto own = std::ranges::find(failing, triage.cells[0].series,
                                     [](const FailingCell& cell) { return cell.entry.series; });
  if (own == failing.end() || !fs::exists(dir / "run.json")) return std::nullopt;
  auto failure = unless_damaged("run " + triage.failure.id, [&] { return load_run(dir); });
  if (!failure) return std::nullopt;
  triage.failure = std::move(*failure);
  return OpenFailure{std::move(triage), own->cell, own->last_pass};
}

}  // namespace

std::vector<Triage> read_triages(const Store& store) {
  std::vector<Triage> triages;
  std::error_code none;
  for (const auto& folder : fs::directory_iterator(store.root() / "triage", none)) {
    if (!fs::exists(folder.path() / "triage.json")) continue;
    auto triage = unless_damaged("an earlier triage",
                                 [&] { return read_record<Triage>(folder.path() / "triage.json"); });
    if (triage && !triage->cells.empty()) triages.push_back(std::move(*triage));
  }
  std::ranges::sort(triages, std::greater(), [](const Triage& triage) { return triage.failure.id; });
  return triages;
}

std::vector<Triage> standing_triages(const Store& store) {
  std::vector<Triage> standing = read_triages(store);
  std::erase_if(standing, [&](const Triage& triage) { return !still_stands(triage, store); });
  return standing;
}

std::vector<Triage> stored_triages(const Store& store, std::span<const Run> runs) {
  if (std::ranges::none_of(runs, needs_triage)) return {};
  std::vector<Triage> triages = read_triages(store);
  Ancestry ancestry;
  for (const Run& run : runs) {
    if (triages.empty() || !needs_triage(run) || run.is_probe()) continue;
    auto found = std::ranges::find(triages, run.id, [](const Triage& triage) { return triage.failure.id; });
    if (found == triages.end()) {
      const FailingCell failing = failing_cell(run, store, ancestry, run.started);
      found = std::ranges::find_if(triages, [&](const Triage& triage) {
        if (!run.job.empty() && run.job == triage.failure.job)
          return lists(triage, failing) && covers(triage, failing, true);
        return triage.failure.started < run.started && covers(triage, failing, false) &&
               still_stands(triage, store, run.started);
      });
    }
    if (found != triages.end()) found->runs.push_back(run.id);
  }
  std::erase_if(triages, [](const Triage& triage) { return triage.runs.empty(); });
  for (Triage& triage : triages) locate_files(store, triage);
  put_urgent_first(triages);
  return triages;
}

void put_urgent_first(std::vector<Triage>& triages) {
  std::ranges::stable_sort(triages, std::greater(), [](const Triage& triage) {
    return std::tuple(triage.cause != FailureCause::kFlaky,
                      std::ranges::count(triage.runs, triage.failure.id), triage.runs.size());
  });
}

void locate_files(const Store& store, Triage& triage) {
  const fs::path folder = store.root() / "triage" / fs::path(triage.failure.id).filename();
  triage.report = folder / "report.md";
  if (triage.narrow && triage.narrow->recipe)
    triage.minimal_recipe = try_read_file(folder / "minimal.yaml").value_or("");
}

std::vector<OpenFailure> sort_failures(std::span<const Experiment> cells, std::span<const Run> runs,
                                       const Store& store) {
  std::vector<FailingCell> failing;
  Ancestry ancestry;
  for (size_t index = 0; index < cells.size(); ++index) {
    if (!needs_triage(runs[index])) continue;
    FailingCell& cell = failing.emplace_back(failing_cell(runs[index], store, ancestry));
    cell.cell = &cells[index];
    cell.cost = gpu_seconds(cells[index], cell.last_pass ? *cell.last_pass : runs[index]);
  }
  if (failing.empty()) return {};
  std::ranges::stable_sort(failing, {}, &FailingCell::cost);
  std::vector<OpenFailure> open;
  for (Triage& triage : standing_triages(store)) {
    const auto is_unclaimed = [&](const FailingCell& cell) {
      return covers(triage, cell, false) && std::ranges::none_of(open, [&](const OpenFailure& other) {
               return covers(other.triage, cell, false);
             });
    };
    if (std::ranges::none_of(failing, is_unclaimed)) continue;
    if (auto taken = take_up(std::move(triage), failing, store)) open.push_back(std::move(*taken));
  }
  const size_t earlier = open.size();
  for (const FailingCell& cell : failing) {
    size_t index = 0;
    while (index < open.size() && !covers(open[index].triage, cell, index >= earlier)) ++index;
    if (index == open.size())
      open.push_back({{.failure = *cell.run, .since = cell.since}, cell.cell, cell.last_pass});
    if (!lists(open[index].triage, cell)) open[index].triage.cells.push_back(cell.entry);
    open[index].triage.runs.push_back(cell.run->id);
  }
  for (OpenFailure& failure : open) {
    if (!failure.triage.finished) note_earlier_nights(failure, store, ancestry);
  }
  return open;
}

fs::path triage_folder(const Store& store, const Triage& triage) {
  return store.folder("triage/" + fs::path(triage.failure.id).filename().string());
}

void save_triage(const Store& store, const Triage& triage) {
  Json record{{"schema", kSchema}};
  record.update(Json(triage));
  write_object(triage_folder(store, triage) / "triage.json", std::move(record));
}

}  // namespace evalbisect
