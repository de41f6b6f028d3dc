#pragma once

#include <optional>
#include <vector>

#include "base/files.h"
#include "model/baseline.h"
#include "model/run.h"

namespace evalbisect {

// Reading runs/<id>/, wherever it lies. Both throw InputError.
Run load_run(const fs::path& dir);
// A run that may become a baseline has a second, shorter record, so that damage to run.json cannot make a
// cell look new.
inline constexpr const char* kSummaryFile = "summary.json";
Run summary_of(Run run);

// In send order. Those of a finished run must add up to its tally, so a file that was cut short is damaged.
std::vector<Answer> load_answers(const Run& run);

// For a report: none, with a warning, if they are damaged.
std::vector<Answer> answers_to_show(const Run& run);

// Nothing if the run has none, or a damaged one.
std::optional<Fingerprint> load_fingerprint(const Run& run);
std::optional<Baseline> load_baseline(const Run& run);  // What it was judged against.

// Whether it holds the record of the run that it is named after.
bool is_run_folder(const fs::path& dir);

// Whether a RunWriter, in any process, still has this folder.
bool is_being_written(const fs::path& dir);

// Writes one run. run.json exists from the start and says `interrupted` until finish(), so a run that is
// killed at any point still opens, with every answer that had arrived.
class RunWriter {
 public:
  // Creates the folder under `runs_dir` and sets the run's id, dir and start time.
  RunWriter(const fs::path& runs_dir, Run& run);

  const fs::path& dir() const { return dir_; }
  fs::path logs_dir() const { return dir_ / "logs"; }

  void add(const Answer& answer);  // As it is.
  void add(const FailedRequest& failure);
  void save(const Run& run);
  void finish(Run& run);  // Nothing in the folder changes afterwards.

 private:
  fs::path dir_;
  Journal answers_;
  Fd lock_;
  std::optional<Journal> failures_;
  double last_sync_;
};

}  // namespace evalbisect
