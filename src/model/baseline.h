#pragma once

#include <string>
#include <vector>

#include "model/fingerprint.h"

namespace evalbisect {

// One earlier run, question by question.
struct BaselineRun {
  std::string id;
  std::optional<std::string> base;
  std::string marks;               // By dataset row: '1' right, '0' wrong, '-' not answered.
  std::vector<std::string> items;  // For a test command: the id that each mark belongs to.
};

void fields(auto& field, Is<BaselineRun> auto& run) {
  field("run", run.id);
  field("base", run.base);
  field("marks", run.marks);
  field("items", run.items);
}

// baseline.json: what a run was judged against. It stands alone, so the earlier runs need not be at hand.
struct Baseline {
  std::string protocol_key;
  std::string metric;
  std::vector<BaselineRun> runs;
  std::vector<Fingerprint> fingerprints;
  double damaged = 0;     // The largest share of damaged replies among its runs.
  int later_runs = 0;     // Sound runs after these, which count only by their scores.
  double correction = 0;  // What they add to the mean score.
  std::vector<std::pair<double, double>>
      noise;  // Launch noise as the store knew it: values and their chances.
};
EVALBISECT_FIELDS(Baseline, protocol_key, metric, runs, fingerprints, damaged, later_runs, correction, noise)

// What is left of a baseline when none of its runs can serve.
struct LostBaseline {
  std::optional<double> accuracy;  // Nothing if the runs themselves are gone.
  bool of_other_commits = false;   // They are whole, but of no ancestor, so a drop proves nothing.
};

// What an evaluation is compared with.
struct Reference {
  std::optional<Baseline> baseline;
  std::optional<LostBaseline> lost_baseline;
  std::optional<double> cut_off;          // A search's own line between good and bad, in place of the floor.
  double share_of_alpha = 1;              // The cells of a night share the error rate.
  int launch_budget = 1;                  // The error rate is shared among this many launches.
  std::vector<BaselineRun> earlier;       // Those of them that have been made, and were inconclusive.
  bool stop_if_same_fingerprint = false;  // As the baseline's: one wave of questions is then enough.
  std::map<std::string, Fingerprint>
      controls;  // By cell: the same build in simpler layouts, which should agree.
};

}  // namespace evalbisect
