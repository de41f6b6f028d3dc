#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "ci/logs/checkout_log.h"
#include "ci/logs/test_log.h"

namespace evalbisect {

// Reads the log of a CI job, in pieces of any size and in memory that does not grow with its length. Of a
// line it reads the first 64 KiB. Throws InputError for a log with too many tests.
class JobLog {
 public:
  // `repository` is as for CheckoutLog.
  explicit JobLog(std::string repository = "") : repository_(std::move(repository)) {}

  void feed(std::string_view data);

  // `known` with what the log adds; its id becomes a hash of the log. A file from `gh run view --log` holds
  // several jobs; any other, one.
  std::vector<CiJob> finish(const CiJob& known);

  // The number of the line that CiTest::unread_score quotes, or 0.
  int line_of(const std::string& row) const { return rows_.contains(row) ? rows_.at(row) : 0; }

 private:
  // The lines of one job.
  struct Reader {
    void read(std::string_view line, bool coloured_as_echo);
    void read_output(std::string_view line);
    void end_step(bool failed);
    std::vector<CiTest> finish();

    CheckoutLog checkout;
    SuiteLog suite;
    UnittestLog unittest;
    PytestLog pytest;
    TestOutput loose;            // Since the last step or test session ended.
    std::vector<CiTest> scores;  // That belong to no test.
    std::string script;
    int echoed_scripts = 0;
    bool in_echo = false, after_coloured_echo = false;
  };

  void read_line(std::string_view line);

  std::string repository_, block_, plain_;
  LineSplitter lines_;
  JobId digest_;
  int line_number_ = 1;
  std::map<std::string, int> rows_;  // Of lm-eval's tables.
  std::map<std::string, Reader, std::less<>> readers_;
};

}  // namespace evalbisect
