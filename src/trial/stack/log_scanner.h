#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/pattern.h"
#include "model/engine.h"
#include "model/run.h"

namespace evalbisect {

// Reads a server's log as it grows, in constant memory, and keeps its first real error. An error explains a
// failure only if the server did not get past it: a warning or a wait is passed by the next ordinary line,
// and any other error of the start-up when its process goes on with its work.
class LogScanner {
 public:
  struct Finding {
    LogSignature signature;
    std::string line;
  };

  explicit LogScanner(const LogRules& rules);

  void feed(std::string_view data);

  // Forgets the errors so far: a server that went on to serve did not die of them.
  void clear_errors();

  // The first cause; else the first complaint about the other role; else the first notice of death. A healthy
  // log has none.
  std::optional<Finding> finding() const;

  // Whether a line said that the server cannot recover.
  bool saw_fatal_error() const { return saw_fatal_error_; }

  // For a server that is known to have failed: the finding, else the likeliest line.
  Diagnosis diagnosis() const;

  size_t progress_lines() const { return progress_lines_; }

  // Whether work that prints nothing, such as a compile, began in the last `seconds` and has not ended.
  bool works_silently(double seconds) const;

 private:
  void scan(std::string_view raw);
  void keep(const LogSignature& signature, std::string_view line, std::string_view speaker);
  void note_progress(const std::string& line);
  void note_going_on(const std::string& line);

  std::vector<std::pair<Pattern, LogSignature>> signatures_;
  Pattern notable_, ignored_, progress_;
  std::vector<Pattern> begins_, ends_;         // Their last group names the work.
  std::map<std::string, double> silent_work_;  // When each was seen to begin.
  LineSplitter lines_{16384};
  std::map<LogSignature::Rank, Finding> first_;
  std::optional<Finding> warning_;  // One that nothing has followed yet.
  std::string speaker_, survived_;  // The process that logged the cause; a cause that was passed.
  int lines_since_cause_ = 0;       // Ordinary ones, weighed by whose they are.
  std::string suspicious_;          // The first line with a word such as "error".
  std::deque<std::string> tail_;
  size_t progress_lines_ = 0;
  bool in_traceback_ = false, saw_fatal_error_ = false, serving_ = false;
};

}  // namespace evalbisect
