#include "workflow/prune.h"

#include <ranges>
#include <set>

#include "base/clock.h"
#include "base/hash.h"
#include "base/interrupt.h"
#include "store/ownership.h"
#include "store/run_folder.h"
#include "workflow/baselines.h"
#include "workflow/triage/failures.h"

namespace evalbisect {
namespace {

using RunIds = std::set<std::string>;

std::string folder_name(const Run& run) { return fs::path(run.dir).filename(); }

// As of each branch's latest run. The automatic choice counts too, since `baseline reset` goes back to it.
RunIds baseline_members(const Store& store, const std::vector<Run>& history, Ancestry& ancestry) {
  std::map<std::string, Pins> latest;
  for (const Run& run : history) {
    if (!run.is_probe() && (run.origin == "nightly" || !latest.contains("nightly " + run.branch)))
      latest[run.origin + " " + run.branch] = run.pins();
  }
  RunIds members;
  for (const auto& [branch, code] : latest) {
    for (const Run& run : baseline_for(code, history[0].series, history, store, ancestry).runs)
      members.insert("chosen " + run.id);
    for (const Run& run : choose_baseline(ancestry.runs_behind(code, history), {}).runs)
      members.insert(run.id);
  }
  return members;
}

// `history` is one series, oldest first.
void spare_in_series(const Store& store, const std::vector<Run>& history, const std::string& cutoff,
                     RunIds& needed, Ancestry& ancestry) {
  const auto [decision, damaged] = read_decisions(store, history[0].series, history);
  const RunIds members = baseline_members(store, history, ancestry);
  std::set<std::pair<std::string, bool>> seen;
  std::vector<Run> remaining;
  for (const Run& run : history | std::views::reverse) {
    const bool latest = !run.is_probe() && seen.emplace(run.origin + (run.patched ? "+" : " ") + run.branch,
                                                        run.outcome == Outcome::kPass)
                                               .second;
    // A damaged decision may have named any run.
    const bool named = damaged || (decision && std::ranges::count(decision->runs, run.id) > 0);
    if (latest || named || members.contains(run.id) || members.contains("chosen " + run.id))
      needed.insert(folder_name(run));
    if (needed.contains(folder_name(run)) || run.started >= cutoff) remaining.push_back(run);
  }
  std::ranges::reverse(remaining);
  // A baseline that began with a clear improvement also depends on the runs that it improved on, and one that
  // was cut short by a slide on the runs that show it.
  if (baseline_members(store, remaining, ancestry) == members) return;
  for (const Run& run : history) {
    if ((run.outcome == Outcome::kPass || !run.gate.baseline_runs.empty()) && !run.is_probe())
      needed.insert(folder_name(run));
  }
}

uintmax_t bytes_under(const fs::path& path) {
  if (!fs::is_directory(fs::symlink_status(path))) return fs::is_symlink(path) ? 0 : fs::file_size(path);
  uintmax_t bytes = 0;
  for (const auto& entry : fs::recursive_directory_iterator(path)) {
    if (!entry.is_symlink() && entry.is_regular_file()) bytes += entry.file_size();
  }
  return bytes;
}

class Pruner {
 public:
  Pruner(const Store& store, double age, bool dry_run)
      : store_(store),
        dry_run_(dry_run),
        started_before_(timestamp(age)),
        changed_before_(fs::file_time_type::clock::now() -
                        std::chrono::milliseconds(static_cast<int64_t>(std::min(age, 1e9) * 1000))) {}

  Pruned run(const WorkspaceSweep& sweep) {
    for (const Triage& triage : standing_triages(store_)) needed_.insert(triage.failure.id);
    prune_runs();
    for (const char* folder : {"downloads", "narrowed", "searches", "triage"}) {
      for (const fs::path& entry : list_folder(store_.root() / folder)) {
        const bool has_run = fs::exists(store_.root() / "runs" / entry.filename());
        if (!has_run && !needed_.contains(entry.filename()) && is_old(entry) && made_by_evalbisect(entry) &&
            !is_locked(entry))
          discard("other", entry);
      }
    }
    sweep(store_.root() / "workspace", changed_before_, dry_run_,
          [&](const char* kind, const fs::path& path) { discard(kind, path); });
    if (!dry_run_) fs::remove_all(trash());
    return std::move(result_);
  }

 private:
  bool is_old(const fs::path& path) const { return last_changed(path) < changed_before_; }
  static bool is_locked(const fs::path& path) { return fs::is_regular_file(path) && !try_lock(path); }
  fs::path trash() const { return store_.root() / ".evalbisect-trash"; }

  // A finished run's age is its own, since a store that CI has restored has new file times.
  void prune_runs() {
    std::map<std::string, std::vector<Run>> by_series;
    std::map<std::string, bool> old;
    for (Run& run : store_.runs()) {
      old[folder_name(run)] = run.started < started_before_;
      if (!run.series.empty()) by_series[run.series].push_back(std::move(run));
    }
    Ancestry ancestry;
    for (const auto& entry : by_series)
      spare_in_series(store_, entry.second, started_before_, needed_, ancestry);
    for (const fs::path& dir : list_folder(store_.root() / "runs")) {
      const auto finished = old.find(dir.filename());
      if ((finished != old.end() && !finished->second) || !made_by_evalbisect(dir)) continue;
      if (finished == old.end() && !is_abandoned(dir)) continue;
      if (needed_.contains(dir.filename())) {
        ++result_.spared_runs;
      } else {
        discard("runs", dir);
      }
    }
  }

  // What cannot be read may be a newer release's baseline, and is left to a person.
  bool is_abandoned(const fs::path& dir) const {
    try {
      return is_old(dir) && !is_being_written(dir) && !load_run(dir).finished;
    } catch (const InputError&) {
      return false;
    }
  }

  // By renaming, so that a crash never leaves half of something under its own name.
  void discard(const char* kind, const fs::path& path) {
    throw_if_interrupted();
    result_.items.push_back({kind, path, bytes_under(path)});
    if (dry_run_) return;
    std::error_code stays;  // A full disk has no room for a folder, and a workspace may be a link to another.
    const fs::path aside = trash() / random_hex(8);
    fs::create_directory(trash(), stays);
    fs::rename(path, aside, stays);
    fs::remove_all(stays ? path : aside);
  }

  const Store& store_;
  bool dry_run_;
  std::string started_before_;
  fs::file_time_type changed_before_;
  RunIds needed_;
  Pruned result_;
};

}  // namespace

Pruned prune_store(const Store& store, double age, bool dry_run, const WorkspaceSweep& sweep) {
  return Pruner(store, age, dry_run).run(sweep);
}

}  // namespace evalbisect
