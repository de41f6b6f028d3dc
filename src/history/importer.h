#pragma once

#include <optional>
#include <string>
#include <unordered_set>
#include <vector>

#include "base/error.h"
#include "history/ci_job.h"
#include "history/mainline.h"
#include "store/store.h"

namespace evalbisect {

struct ImportSummary {
  size_t jobs = 0, results = 0;  // New ones.
  size_t known = 0;              // Jobs that the store had.
  size_t known_runs = 0;         // Runs of a workflow that the store had whole.
  size_t without_verdicts = 0;   // New jobs that ran no test to its end.
  size_t copied_runs = 0;
  Strings baselines;  // The ids of runs made from lm-eval's samples, now or before.
  Strings written;    // Files in history/.
  size_t skipped = 0;
  Strings problems;  // The first hundred of those.

  bool read_anything() const {
    return jobs + known + known_runs + without_verdicts + copied_runs + baselines.size() > 0;
  }
};

// Adds jobs to a store, each once. What was added before an error or an interrupt is kept.
class Importer {
 public:
  // With a `repo`, bases are worked out now, while it still has the commits that pull requests tested.
  explicit Importer(const Store& store, const std::string& repo = "", const std::string& branch = "");
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  const Store& store() const { return store_; }
  ImportSummary& summary() { return summary_; }

  // The commit that a user's text means: a hash, or with a repository any revision. Throws InputError.
  std::string commit_named(std::string_view text, const Position& where) const;

  bool has(uint64_t id) const { return ids_.contains(id); }
  void add(CiJob job);
  void remember(uint64_t id);  // So that has() is true from now on, also in later imports.
  void skip(const std::string& problem);
  void flush();

 private:
  void settle_base(CiJob& job) const;

  const Store& store_;
  std::optional<Repository> repository_;
  std::optional<Mainline> mainline_;
  std::unordered_set<uint64_t> ids_;
  std::string pending_;
  double last_flush_;
  ImportSummary summary_;
};

}  // namespace evalbisect
