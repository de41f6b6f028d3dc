#pragma once

#include <map>
#include <string>
#include <vector>

#include "ci/logs/test_output.h"

// Readers of test runners' output, fed a line at a time.
namespace evalbisect {

inline constexpr size_t kMaxTestsInJob = 200'000;

// Throws InputError for a count of tests beyond kMaxTestsInJob, which bounds the memory that a log can take.
void check_test_count(size_t count);

// A test file's path from its repository's test folder on, which is the same on every runner.
std::string portable_test_path(std::string_view path);

// SGLang's run_suite.py, which judges whole files.
class SuiteLog {
 public:
  // Whether the line belongs to the suite runner or to one of its files.
  bool read(std::string_view line);
  void finish(std::vector<CiTest>& tests);

 private:
  struct File {
    TestOutput output;
    std::optional<bool> passed;
    bool ended = false, said_ok = false, said_failed = false;
  };

  bool read_verdict(std::string_view line);
  File& file(std::string_view path);

  std::map<std::string, File> files_;
  File* running_ = nullptr;
  bool awaiting_path_ = false;
  std::optional<bool> listing_;  // The verdict of the files that the summary is listing.
};

// Python's unittest. `script` is the last test file that the log showed being started, and `so_far` all
// output since the last session.
class UnittestLog {
 public:
  // Whether the line ended a session.
  bool read(std::string_view line, const std::string& script, const TestOutput& so_far);
  void finish(std::vector<CiTest>& tests);

 private:
  void read_progress(std::string_view line);
  void end_session(bool passed, const std::string& script, const TestOutput& so_far);

  std::map<std::string, TestOutput> started_, failed_;
  std::string running_;
  TestOutput* current_ = nullptr;
  int ran_ = -1;  // As it counts them, until the last line says how many were skipped.
  std::vector<CiTest> tests_;
};

// pytest, quiet, plain or verbose.
class PytestLog {
 public:
  // Whether the line ended a session.
  bool read(std::string_view line, const std::string& script, const TestOutput& so_far);
  void finish(std::vector<CiTest>& tests);

 private:
  struct FileProgress {
    int passed = 0, failed = 0;
    TestOutput output;
  };

  bool read_verbose(std::string_view line);
  bool read_progress(std::string_view line);
  bool read_report(std::string_view line);
  void set_verdict(const std::string& id, std::string_view verdict, const TestOutput& output);
  void end_session(std::string_view summary, const std::string& script, const TestOutput& so_far);
  CiTest failure_of(const std::string& id) const;

  std::map<std::string, CiTest> named_;
  std::map<std::string, FileProgress> files_;
  std::map<std::string, TestOutput> reports_;  // By the heading in the FAILURES section.
  std::map<std::string, std::string> failed_;  // From the short summary: id and message.
  std::string running_, file_;
  TestOutput output_;
  TestOutput* report_ = nullptr;
  bool reporting_ = false;
  std::vector<CiTest> tests_;
};

}  // namespace evalbisect
