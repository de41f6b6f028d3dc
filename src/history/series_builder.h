#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "history/ci_job.h"
#include "history/series.h"

namespace evalbisect {

// Sorts jobs' results into one series for each test and configuration.
class SeriesBuilder {
 public:
  explicit SeriesBuilder(TextTable& texts) : texts_(texts) {}

  void add(const CiJob& job, std::string_view run_dir = {});

  // Joins what only looks different: a test's path with and without its leading folders, and jobs whose names
  // differ in a shard's number.
  std::vector<TestSeries> finish();

 private:
  struct Draft {
    TestSeries series;
    bool may_be_shard = true;
  };
  // One run of a suite that names only its failures.
  struct SuiteRun {
    Sighting result;
    int size = 0;
    std::map<std::string, Sighting> failures;
  };

  Draft& draft_for(std::string_view test, std::string_view configuration);
  void add_suite_members();

  TextTable& texts_;
  std::unordered_map<std::string, Draft> drafts_;
  std::string key_;
  std::map<std::pair<std::string, std::string>, std::vector<SuiteRun>> suites_;  // By name and configuration.
};

}  // namespace evalbisect
