#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "history/ci_job.h"

namespace evalbisect {

// Adds the source file that a line of a Python traceback or of pytest's report names, if it is new. Keeps the
// last 20.
void note_traceback_file(std::string_view line, Strings& files);

// What a test printed: its score, and why it failed.
class TestOutput {
 public:
  void read(std::string_view line);

  // Marks the start of a test method. A file's score is that of the first method that has one, since a later
  // one may break the engine on purpose; a method that is retried keeps its last.
  void start_method() { settled_ = settled_ || accuracy_.has_value(); }

  bool has_score() const { return accuracy_.has_value(); }
  bool missed_floor() const { return asserted_.has_value(); }
  const std::string& protocol() const { return protocol_; }  // Of the score, as far as its shape tells.

  CiTest result(std::string name, bool passed) const;

 private:
  void read_score(std::string_view line);
  void read_error(std::string_view line);
  void set_score(std::string_view number, std::string_view protocol);

  std::optional<double> accuracy_, asserted_;
  std::optional<int> questions_;
  std::string protocol_, error_;
  Strings files_;
  bool settled_ = false, retrying_ = false, in_gsm8k_rows_ = false;
};

}  // namespace evalbisect
