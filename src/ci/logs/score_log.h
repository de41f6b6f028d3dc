#pragma once

#include <string_view>
#include <vector>

#include "ci/logs/lm_eval_log.h"

namespace evalbisect {

// The GSM8K scores in a stretch of output: lm-eval's, and those of SGLang's and vLLM's own scripts.
class ScoreLog {
 public:
  void read(std::string_view line);

  // Marks the start of a test method. A retry replaces the scores since then.
  void start_method() { settled_ = scores_.size(); }

  // In order. Of more than 100, the first 99 and the last.
  const std::vector<ReportedScore>& scores() const { return scores_; }

 private:
  void read_script(std::string_view line);
  void add_script_score(std::string_view number, const char* protocol);
  void add(ReportedScore score);

  LmEvalLog lm_eval_;
  ReportedScore next_;  // What a script has said of its settings so far.
  std::vector<ReportedScore> scores_;
  size_t settled_ = 0;
  bool retrying_ = false, metrics_follow_ = false;
};

}  // namespace evalbisect
