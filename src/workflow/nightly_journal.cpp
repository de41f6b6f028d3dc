#include "workflow/nightly_journal.h"

#include <ctime>

#include "base/hash.h"
#include "store/records.h"
#include "store/run_folder.h"

namespace evalbisect {

NightlyJournal::NightlyJournal(const Store& store, const std::string& key, bool fresh)
    : store_(store), path_(store.folder("nightlies") / (key + ".jsonl")), lock_(try_lock(path_)) {
  if (!lock_) {  // The same nightly is running beside this one, which therefore stands alone.
    path_.replace_filename(key + "-" + random_hex(8) + ".jsonl");
  }
  const bool resumes =
      !fresh && unless_damaged("an unfinished nightly", [this] { return read(); }).value_or(false);
  if (!resumes && lock_) fs::resize_file(path_, 0);
  file_.emplace(path_);
}

bool NightlyJournal::read() {
  const std::vector<Json> lines = read_records<Json>(path_);
  const double started = lines.empty() ? 0 : json_number(lines[0], "started").value_or(0);
  if (static_cast<double>(std::time(nullptr)) - started >= kResumeHours * 3600) return false;
  try {
    std::multimap<size_t, std::string> runs;
    for (const Json& line : lines) {
      if (line.contains("run")) runs.emplace(line.at("cell"), line.at("run"));
    }
    baselines_ = lines[0].at("baselines").get<std::vector<Strings>>();
    runs_ = std::move(runs);
    return true;
  } catch (const Json::exception& error) {
    throw InputError({path_}, std::string("damaged record: ") + error.what());
  }
}

void NightlyJournal::fix_baselines(const std::vector<Strings>& baselines) {
  baselines_ = baselines;
  append_object(*file_, {{"schema", kSchema}, {"started", std::time(nullptr)}, {"baselines", baselines}});
}

void NightlyJournal::note_run(size_t cell, const std::string& id) {
  append_object(*file_, {{"cell", cell}, {"run", id}});
  file_->sync();
}

std::vector<Run> NightlyJournal::finished_runs(size_t cell) const {
  std::vector<Run> runs;
  for (auto [entry, end] = runs_.equal_range(cell); entry != end; ++entry) {
    const fs::path dir = store_.root() / "runs" / entry->second;
    if (!fs::exists(dir / "run.json")) continue;
    auto run = unless_damaged("run " + entry->second, [&] {
      Run whole = load_run(dir);
      load_answers(whole);
      return whole;
    });
    if (!run || !run->finished || run->outcome == Outcome::kInterrupted) continue;
    const bool out_of_time = run->outcome == Outcome::kInconclusive && run->stopped_early;
    if (!out_of_time) runs.push_back(std::move(*run));
  }
  return runs;
}

void NightlyJournal::close() { fs::remove(path_); }

}  // namespace evalbisect
