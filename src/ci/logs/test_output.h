#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ci/logs/score_log.h"
#include "model/ci_job.h"

namespace evalbisect {

// What a test printed: its score, and why it failed.
class TestOutput {
 public:
  void read(std::string_view line);

  void start_method() { scores_.start_method(); }
  bool has_score() const { return !scores_.scores().empty(); }

  // A test's score is its first, since a later one may come from breaking the engine on purpose.
  CiTest result(std::string name, bool passed) const;

  // For a file or suite. When it fails, its first score may be that of another test than usual, so the
  // failure has no settings that could set it apart from the passes.
  CiTest suite_result(std::string name, bool passed) const;

  // Each score as a result, where no test is around them.
  std::vector<CiTest> bare_scores(bool step_failed) const;

 private:
  void read_error(std::string_view line);

  ScoreLog scores_;
  std::optional<double> asserted_;
  std::string error_;
  Strings files_;
};

}  // namespace evalbisect
