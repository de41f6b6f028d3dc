#pragma once

#include <string>
#include <vector>

#include "result/fingerprint.h"

namespace evalbisect {

// One earlier run, question by question.
struct BaselineRun {
  std::string id;
  std::optional<std::string> base;
  std::string marks;  // By dataset row: '1' right, '0' wrong, '-' not answered.
};

void fields(auto& field, Is<BaselineRun> auto& run) {
  field("run", run.id);
  field("base", run.base);
  field("marks", run.marks);
}

// baseline.json: what a run was judged against. It stands alone, so the earlier runs need not be at hand.
struct Baseline {
  std::string protocol_key;
  std::string metric;
  std::vector<BaselineRun> runs;
  std::vector<Fingerprint> fingerprints;
  double damaged = 0;  // The largest share of damaged replies among its runs.
};

void fields(auto& field, Is<Baseline> auto& baseline) {
  field("protocol_key", baseline.protocol_key);
  field("metric", baseline.metric);
  field("runs", baseline.runs);
  field("fingerprints", baseline.fingerprints);
  field("damaged", baseline.damaged);
}

}  // namespace evalbisect
