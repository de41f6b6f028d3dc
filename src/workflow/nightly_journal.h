#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/text.h"
#include "store/store.h"

namespace evalbisect {

// What an unfinished nightly has done, so that the same command can go on from there. It names runs as they
// start and reads their endings from their own folders, so a kill at any point loses no finished run.
class NightlyJournal {
 public:
  // A moving image tag makes tonight's command look like last night's, so an older journal is not resumed.
  static constexpr double kResumeHours = 12;

  // `key` identifies the command. With `fresh`, earlier work is ignored.
  NightlyJournal(const Store& store, const std::string& key, bool fresh);

  // The ids of each cell's baseline runs, as fixed when the nightly first started. Nothing before that.
  const std::optional<std::vector<Strings>>& baselines() const { return baselines_; }
  void fix_baselines(const std::vector<Strings>& baselines);

  void note_run(size_t cell, const std::string& id);
  std::vector<Run> finished_runs(size_t cell) const;  // From before this process, oldest first.

  void close();  // The nightly is complete: the same command starts a new one.

 private:
  bool read();  // Whether there is a nightly to go on with. Throws InputError.

  const Store& store_;
  fs::path path_;
  Fd lock_;
  std::optional<Journal> file_;
  std::optional<std::vector<Strings>> baselines_;
  std::multimap<size_t, std::string> runs_;
};

}  // namespace evalbisect
