#include "ci/logs/job_log.h"

#include <algorithm>
#include <tuple>

#include "base/pattern.h"
#include "base/unicode.h"
#include "ci/logs/log_prefix.h"
#include "model/names.h"

namespace evalbisect {
namespace {

// As Buildkite, GitLab and Jenkins say it.
bool says_job_failed(std::string_view line) {
  return contains(line, "The command exited with status ") || line.starts_with("ERROR: Job failed") ||
         line.starts_with("ERROR: script returned exit code ") || line == "Finished: FAILURE";
}

// A test that ran twice in one job keeps its last pass and its last failure: the second run may be a retry,
// or one with other flags.
void keep_last_results(std::vector<CiTest>& tests) {
  const auto key = [&](size_t i) { return std::tuple(tests[i].name, tests[i].settings, tests[i].passed); };
  std::map<std::tuple<std::string, std::string, bool>, size_t> last;
  for (size_t i = 0; i < tests.size(); ++i) last[key(i)] = i;
  std::vector<CiTest> kept;
  for (size_t i = 0; i < tests.size(); ++i) {
    // Suites that the log gives no name are different suites, not retries.
    const bool in_suite = tests[i].suite_size > 0 || !tests[i].suite.empty();
    if (in_suite || last[key(i)] == i) kept.push_back(tests[i]);
  }
  tests = std::move(kept);
}

// Scores that the log does not tell apart, as in a loop over models, are known by their order.
void number_repeats(std::vector<CiTest>& scores) {
  std::map<std::tuple<std::string, std::optional<int>, std::string>, int> counts;
  for (CiTest& score : scores) {
    const int count = ++counts[{score.protocol, score.questions, score.settings}];
    if (count > 1) score.settings += "\nscore " + std::to_string(count) + " of its job";
  }
}

}  // namespace

void JobLog::Reader::read(std::string_view line, bool coloured_as_echo) {
  static const Pattern started(
      R"((?:python[\d.]*|pytest)(?: -\S+| pytest| unittest)* (\S{0,300}test[\w/.-]{0,300}))");
  if (line.starts_with("##[")) {
    const bool starts_step = line.starts_with("##[group]Run ");
    if (starts_step || line.starts_with("##[error]Process completed")) end_step(!starts_step);
    in_echo = starts_step;
  } else if (after_coloured_echo && !coloured_as_echo) {
    in_echo = false;
  }
  after_coloured_echo = coloured_as_echo;
  if (in_echo || line.starts_with("$ ") || line.starts_with("+ ") || line.starts_with("python")) {
    if (const auto match = started.find(line)) {
      // Echoed ahead of time, two commands do not say which output is whose.
      const std::string path = portable_test_path((*match)[1]);
      if (in_echo && path != script) ++echoed_scripts;
      script = in_echo && echoed_scripts > 1 ? "" : path;
    }
  }
  checkout.read(line);
  if (!in_echo && !suite.read(line)) read_output(line);  // A step's script is not its output.
}

void JobLog::Reader::read_output(std::string_view line) {
  loose.read(line);
  const bool unittest_ended = unittest.read(line, script, loose);
  if (pytest.read(line, script, loose) || unittest_ended) loose = {};
  if (loose.has_score() && says_job_failed(line)) end_step(true);
}

// A score with no test around it fails if its step does.
void JobLog::Reader::end_step(bool failed) {
  std::ranges::move(loose.bare_scores(failed), std::back_inserter(scores));
  check_test_count(scores.size());
  loose = {};
  script.clear();
  echoed_scripts = 0;
}

std::vector<CiTest> JobLog::Reader::finish() {
  std::vector<CiTest> tests;
  suite.finish(tests);
  unittest.finish(tests);
  pytest.finish(tests);
  end_step(false);
  keep_last_results(tests);
  number_repeats(scores);
  std::ranges::move(scores, std::back_inserter(tests));
  return tests;
}

void JobLog::read_line(std::string_view line) {
  const int number = line_number_;
  if (line.ends_with('\r')) {
    line.remove_suffix(1);
  } else {
    ++line_number_;
  }
  if (!is_ascii(line)) line = plain_ = plain_spaces(decode_text(std::string(line)));
  const std::string job(remove_job_prefix(line));
  remove_log_prefixes(line);
  const bool coloured_as_echo = line.starts_with("\x1b[36;1m");
  if (contains(line, "\x1b")) {
    line = plain_ = strip_escapes(line);
    remove_log_prefixes(line);
  }
  while (line.ends_with(' ')) line.remove_suffix(1);
  if (line.empty()) return;
  if (line.ends_with('|') && line.size() < 500 && rows_.size() < 1000) rows_.emplace(trim(line), number);
  auto reader = readers_.find(job);
  if (reader == readers_.end()) {
    if (readers_.size() == 2000) throw InputError("has more than the limit of 2000 jobs");
    reader = readers_.emplace(job, Reader{CheckoutLog(repository_)}).first;
  }
  reader->second.read(line, coloured_as_echo);
}

void JobLog::feed(std::string_view data) {
  digest_.bytes(data);
  // What a progress bar overwrites is a line too.
  if (contains(data, "\r")) data = block_ = replace_all(data, "\r", "\r\n");
  lines_.feed(data, [this](std::string_view line) { read_line(line); });
}

std::vector<CiJob> JobLog::finish(const CiJob& known) {
  lines_.finish([this](std::string_view line) { read_line(line); });
  if (readers_.empty()) readers_.try_emplace("");
  std::vector<CiJob> jobs;
  for (auto& [name, reader] : readers_) {
    CiJob& job = jobs.emplace_back(known);
    job.id = JobId(digest_).field(name).value();
    job.tests = reader.finish();
    reader.checkout.fill(job);
    if (!job.config.empty()) continue;
    job.config = name.empty() ? reader.checkout.job_name() : name;
    job.may_be_shard = true;
  }
  return jobs;
}

}  // namespace evalbisect
