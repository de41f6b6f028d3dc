#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"

namespace evalbisect {

// CiTest::settings where the source tells of none that is unusual.
inline constexpr std::string_view kUsualSettings = "defaults";

// CiJob::revision of a job's first record. Raise it by a thousand when the readers have improved so much that
// logs should be fetched again.
inline constexpr uint32_t kFirstRevision = 1;

// One test's verdict in one job. A test that was skipped or never reached has none.
struct CiTest {
  std::string name;
  bool passed = false;
  std::optional<double> accuracy;
  std::optional<int> questions;
  std::string protocol;  // Of a score that belongs to no test. Scores of different protocols are kept apart.
  std::string
      settings;       // How the score was measured, a line each; empty if unknown. See split_by_settings().
  std::string error;  // One line.
  Strings files;      // Those in the traceback.

  // Some output names only the tests that failed. Then the whole suite is a result, with the number of tests
  // that it ran, and each named failure is another, with the suite's name.
  int suite_size = 0;
  std::string suite;

  // For the importer; these are not stored.
  bool had_floor = false;    // The score was printed with a floor, which `passed` reflects.
  bool is_excerpt = false;   // From a failure's line, with nothing of its test session around it.
  std::string unread_score;  // The row of a score that could be a share or a percentage.

  void take_score(const CiTest& other) {
    accuracy = other.accuracy;
    questions = other.questions;
    settings = other.settings;
  }

  bool operator==(const CiTest&) const = default;
};

// Adds the source file that a line of a Python traceback or of pytest's report names, if it is new. Keeps the
// last 20.
void note_traceback_file(std::string_view line, Strings& files);

// What is kept of one CI job, or of one row of a table. Whatever is unknown is empty.
struct CiJob {
  uint64_t id = 0;            // Equal for the same job, whoever imports it and whenever.
  uint64_t log_id = 0;        // For a job from an API: the id that its log would have as a saved file.
  std::string name;           // For people; it does not keep results apart.
  std::string config;         // Keeps results apart.
  bool may_be_shard = false;  // `config` is a CI job's name, where a number may only count shards.
  std::string base;           // The main commit that it ran on; may be short.
  std::string head;  // The commit that it tested. With no base, the base is where this left the branch.
  std::string pull_request;
  std::string runner, machine, image;
  std::string date, url;
  std::vector<CiTest> tests;  // With none, the record only says that the job need not be fetched again.
  uint32_t revision = 0;      // Of several records of a job, the one with the highest counts.

  bool operator==(const CiJob&) const = default;
};

// FNV-1a, for the ids of jobs. They are stored, so this must never change.
class JobId {
 public:
  JobId& bytes(std::string_view data) {
    uint64_t value = value_;  // The member would be stored after each byte, since a char may alias it.
    for (const char c : data) value = (value ^ static_cast<unsigned char>(c)) * 0x100000001b3;
    value_ = value;
    return *this;
  }
  JobId& field(std::string_view text) { return bytes(text).bytes("\x1f"); }
  uint64_t value() const { return value_; }

 private:
  uint64_t value_ = 0xcbf29ce484222325;
};

}  // namespace evalbisect
