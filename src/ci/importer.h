#pragma once

#include <functional>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "base/mainline.h"
#include "model/ci_job.h"
#include "store/store.h"

namespace evalbisect {

inline constexpr const char* kUnknownScale =
    "lm-eval's score could be a share or a percentage; keep the lines above and below its table";

// A run made from lm-eval's samples, now or before.
struct ImportedBaseline {
  std::string run;
  std::string url;    // Of the server that lm-eval asked, if known.
  Strings arguments;  // With which `eval` asks the same.
};

struct ImportSummary {
  size_t jobs = 0, results = 0;  // New ones.
  size_t known = 0;              // Jobs that the store had.
  size_t revised = 0;            // Jobs that it had, and that now read differently.
  size_t known_runs = 0;         // Runs of a workflow that the store had whole.
  size_t without_verdicts = 0;   // New jobs that ran no test to its end.
  size_t copied_runs = 0;
  std::vector<ImportedBaseline> baselines;
  Strings written;  // Files in history/.
  size_t skipped = 0;
  Strings problems;  // The first hundred of those.

  bool read_anything() const {
    return jobs + known + revised + known_runs + without_verdicts + copied_runs + baselines.size() > 0;
  }
};

// Adds jobs to a store, each once; one that reads differently than before is replaced. What was added before
// an error or an interrupt is kept.
class Importer {
 public:
  // With a `repo`, bases are worked out now, while it still has the commits that pull requests tested.
  // `min_accuracy` fails a lower score that has no test around it.
  explicit Importer(const Store& store, const std::string& repo = "",
                    std::optional<double> min_accuracy = {});
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

  const Store& store() const { return store_; }
  ImportSummary& summary() { return summary_; }

  // The commit that a user's text means: a hash, or with a repository any revision. Throws InputError.
  std::string commit_named(std::string_view text, const Position& where) const;

  bool has(uint64_t id) const;  // Whether it need not be fetched.
  void add(CiJob job);          // Just read.
  void copy(const CiJob& job);  // From another store.
  void remember(uint64_t id);   // So that has() is true from now on, also in later imports.
  void skip(const std::string& problem);
  // Reports each score of the job that could not be read. `place_of` takes its CiTest::unread_score.
  void skip_unread_scores(CiJob& job, const std::function<Position(const std::string&)>& place_of);
  void flush();

 private:
  struct Stored {
    uint64_t digest = 0;  // Of its results; 0 if it has none.
    uint32_t revision = 0,
             results_revision = 0;  // The highest of all its records, and of those with results.
    bool fetched = false;           // The id is that of a log whose job came from an API.
  };

  void settle_base(CiJob& job) const;
  void apply_floor(CiTest& score) const;
  void note_stored(const CiJob& job);
  void write(CiJob job);

  const Store& store_;
  std::optional<Repository> repository_;
  std::optional<Mainline> mainline_;
  std::optional<double> min_accuracy_;
  std::unordered_map<uint64_t, Stored> stored_;
  std::string pending_;
  double last_flush_;
  ImportSummary summary_;
};

}  // namespace evalbisect
