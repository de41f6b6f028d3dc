#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "history/series.h"
#include "model/ci_job.h"

namespace evalbisect {

// Sorts jobs' results into one series for each test and configuration.
class SeriesBuilder {
 public:
  explicit SeriesBuilder(TextTable& texts) : texts_(texts) {}

  // Names count as plain_name() gives them, whichever reader or release stored them.
  void add(const CiJob& job, std::string_view run_dir = {});

  // Joins what only looks different: a test's path with and without its leading folders, and jobs whose names
  // differ in a shard's number.
  std::vector<TestSeries> finish();

 private:
  struct Draft {
    TestSeries series;
    std::string protocol;  // Of a bare score. It ends the configuration's name once shards are joined.
    bool may_be_shard = true;
  };
  // One run of a suite that names only its failures.
  struct SuiteRun {
    TestRecord result;
    int size = 0;
    std::map<std::string, TestRecord> failures;
  };

  Draft& draft_for(std::string_view test, std::string_view configuration, std::string_view protocol = {});
  TextId intern_name(std::string_view name);
  void add_suite_members();

  TextTable& texts_;
  std::unordered_map<std::string, Draft> drafts_;
  std::string key_;
  std::map<std::pair<std::string, std::string>, std::vector<SuiteRun>> suites_;  // By name and configuration.
};

}  // namespace evalbisect
