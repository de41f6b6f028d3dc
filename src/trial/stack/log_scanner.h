#pragma once

#include <deque>
#include <optional>
#include <string>

#include "base/files.h"
#include "base/pattern.h"
#include "model/engine.h"
#include "model/run.h"

namespace evalbisect {

// Reads a server's log as it grows, in constant memory, and keeps its first real error.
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

 private:
  void scan(std::string_view raw);
  void keep(const LogSignature& signature, std::string_view line);

  std::vector<std::pair<Pattern, LogSignature>> signatures_;
  Pattern notable_, ignored_, progress_;
  LineSplitter lines_{16384};
  std::map<LogSignature::Rank, Finding> first_;
  std::string suspicious_;  // The first line with a word such as "error".
  std::deque<std::string> tail_;
  size_t progress_lines_ = 0;
  bool in_traceback_ = false, saw_fatal_error_ = false;
};

}  // namespace evalbisect
