#include "history/series_builder.h"

#include <algorithm>
#include <array>
#include <set>

#include "base/pattern.h"
#include "model/names.h"

namespace evalbisect {
namespace {

// "unit (mi35x, 3)" gives "unit (mi35x, *)".
std::string without_shard_numbers(const std::string& name) {
  static const Pattern number(R"((?:^|[ (/])(\d+)(?:$|[ ,)/]))");
  std::string result = name;
  while (const auto match = number.find(result)) {
    result.replace((*match)[1].data() - result.data(), (*match)[1].size(), "*");
  }
  return result;
}

// Shards divide the tests among them, so no test meets two of them on the same code. The cells of a matrix
// all run it.
bool are_shards(const std::vector<TestSeries*>& family) {
  std::map<std::pair<TextId, TextId>, const TestSeries*> ran_in;
  for (const TestSeries* series : family) {
    for (const TestRecord& result : series->results) {
      if (ran_in.try_emplace({result.base, result.head}, series).first->second != series) return false;
    }
  }
  return true;
}

// Maps "a/test_x.py" to "test/a/test_x.py" where only one longer path ends that way.
std::map<std::string, std::string> full_test_paths(const std::set<std::string>& tests) {
  std::map<std::string, Strings> longer;
  for (const std::string& test : tests) {
    const size_t file_end = test.find(".py");
    for (size_t slash = test.find('/'); file_end != std::string::npos && slash < file_end;
         slash = test.find('/', slash + 1)) {
      if (tests.contains(test.substr(slash + 1))) longer[test.substr(slash + 1)].push_back(test);
    }
  }
  std::map<std::string, std::string> full;
  for (auto& [test, paths] : longer) {
    std::erase_if(paths, [&](const std::string& path) { return longer.contains(path); });
    if (paths.size() == 1) full[test] = paths[0];
  }
  return full;
}

std::string protocol_label(const CiTest& test) {
  return test.protocol +
         (!test.protocol.empty() && test.questions ? " limit=" + std::to_string(*test.questions) : "");
}

}  // namespace

SeriesBuilder::Draft& SeriesBuilder::draft_for(std::string_view test, std::string_view configuration,
                                               std::string_view protocol) {
  key_.assign(test).append("\x1f").append(configuration).append("\x1f").append(protocol);
  const auto [entry, is_new] = drafts_.try_emplace(key_);
  if (is_new) entry->second = {{std::string(test), std::string(configuration)}, std::string(protocol)};
  return entry->second;
}

TextId SeriesBuilder::intern_name(std::string_view name) {
  return name.empty() ? 0 : texts_.intern(plain_name(name));
}

void SeriesBuilder::add(const CiJob& job, std::string_view run_dir) {
  TestRecord result{.base = texts_.intern(job.base),
                    .head = texts_.intern(job.head),
                    .pull_request = intern_name(job.pull_request),
                    .runner = intern_name(job.runner),
                    .machine = intern_name(job.machine),
                    .image = intern_name(job.image),
                    .job = texts_.append(job.url.empty() ? job.name : job.url),
                    .run = texts_.append(run_dir)};
  const std::string config = plain_name(job.config);
  for (const CiTest& test : job.tests) {
    const std::string name = plain_name(test.name);
    result.settings = texts_.intern(test.settings);
    result.passed = test.passed;
    result.accuracy = static_cast<float>(test.accuracy.value_or(-1));
    result.questions = test.questions.value_or(0);
    result.failure =
        texts_.intern(test.files.empty() ? test.error : test.error + "\n" + join(test.files, "\n"));
    if (!test.suite.empty()) {  // It follows its suite's own result.
      std::vector<SuiteRun>& runs = suites_[{plain_name(test.suite), config}];
      if (!runs.empty()) runs.back().failures[name] = result;
      continue;
    }
    if (test.suite_size > 0) suites_[{name, config}].push_back({result, test.suite_size});
    Draft& draft = draft_for(name, config, protocol_label(test));
    draft.may_be_shard = draft.may_be_shard && job.may_be_shard;
    draft.series.results.push_back(result);
  }
}

// A test that is named only when it fails has passed wherever its suite ran as many tests without naming it.
void SeriesBuilder::add_suite_members() {
  for (const auto& [suite, runs] : suites_) {
    std::map<std::string, std::set<int>> sizes;
    for (const SuiteRun& run : runs) {
      for (const auto& [test, failure] : run.failures) sizes[test].insert(run.size);
    }
    const bool suite_passes =
        std::ranges::any_of(runs, [](const SuiteRun& run) { return run.result.passed; });
    for (const auto& [test, its_sizes] : sizes) {
      std::vector<TestRecord> results;
      for (const SuiteRun& run : runs) {
        if (const auto failure = run.failures.find(test); failure != run.failures.end()) {
          results.push_back(failure->second);
        } else if (its_sizes.contains(run.size) && (run.result.passed || !run.failures.empty())) {
          results.push_back(run.result);
          results.back().passed = true;
          results.back().failure = 0;
          if (run.size > 1) results.back().settings = 0;  // The suite's may be those of another test.
        }
      }
      // Failures alone would read as a test that never passes. The suite's own series has them.
      if (suite_passes && std::ranges::none_of(results, &TestRecord::passed)) continue;
      std::ranges::copy(results, std::back_inserter(draft_for(test, suite.second).series.results));
    }
  }
}

std::vector<TestSeries> SeriesBuilder::finish() {
  add_suite_members();
  std::set<std::string> tests;
  for (const auto& [key, draft] : drafts_) tests.insert(draft.series.test);
  const auto full_paths = full_test_paths(tests);

  std::map<std::array<std::string, 3>, std::vector<TestSeries*>> families;
  for (auto& [key, draft] : drafts_) {
    TestSeries& series = draft.series;
    if (const auto full = full_paths.find(series.test); full != full_paths.end()) series.test = full->second;
    const std::string& name = series.configuration;
    families[{series.test, draft.may_be_shard ? without_shard_numbers(name) : name, draft.protocol}]
        .push_back(&series);
  }
  std::map<std::pair<std::string, std::string>, std::vector<TestRecord>> joined;
  for (const auto& [family, members] : families) {
    const bool shards = members.size() > 1 && are_shards(members);
    for (TestSeries* series : members) {
      const auto& [test, shard_name, protocol] = family;
      std::string name = shards ? shard_name : series->configuration;
      if (!protocol.empty()) name += (name.empty() ? "" : ", ") + protocol;
      std::vector<TestRecord>& results = joined[{test, name}];
      std::swap(results, series->results);
      results.insert(results.end(), series->results.begin(), series->results.end());
    }
  }
  std::vector<TestSeries> all;
  all.reserve(joined.size());
  for (auto& [key, results] : joined) all.push_back({key.first, key.second, std::move(results)});
  return all;
}

}  // namespace evalbisect
