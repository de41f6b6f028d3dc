#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "model/score.h"

namespace evalbisect {

// The GSM8K scores that lm-eval prints, by itself or inside vLLM's and TensorRT-LLM's tests. It gathers what
// the lines tell in the shape of a results file.
class LmEvalLog {
 public:
  struct Reading {
    ReportedScore score;
    bool is_new = false;  // Otherwise it corrects the last one, since a score takes several lines.
  };

  std::optional<Reading> read(std::string_view line);

 private:
  void read_header(std::string_view line);
  void read_progress(std::string_view line);
  std::optional<Reading> read_row(std::string_view line);
  std::optional<Reading> read_measured(std::string_view line);
  std::optional<Reading> read_trtllm(std::string_view line);
  void start_evaluation();
  bool start_metric(const std::string& task, const std::string& metric);
  std::optional<Reading> reading();

  Json results_;
  std::string task_, row_;
  std::optional<bool> percent_, met_floor_;
  bool scored_ = false;    // The settings are used up: the next ones are those of another evaluation.
  bool reported_ = false;  // Of `task_`.
  bool in_groups_ = false;
};

}  // namespace evalbisect
