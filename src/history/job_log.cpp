#include "history/job_log.h"

#include <algorithm>

#include "base/pattern.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

// Removes GitHub's "2026-10-27T08:15:02.1234567Z ", and says whether it was there.
bool remove_log_stamp(std::string_view& line) {
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  if (line.size() < 20 || line[4] != '-' || line[10] != 'T' || line[16] != ':') return false;
  size_t end = 19;
  while (end < line.size() && (line[end] == '.' || (line[end] >= '0' && line[end] <= '9'))) ++end;
  if (end == line.size() || line[end] != 'Z') return false;
  line.remove_prefix(std::min(end + 2, line.size()));
  return true;
}

// Removes the "job<tab>step<tab>" and the stamp that `gh run view --log` writes, and gives the job.
std::string_view remove_job_prefix(std::string_view& line) {
  const size_t job_end = line.find('\t');
  const size_t step_end = job_end > 300 ? std::string_view::npos : line.find('\t', job_end + 1);
  if (step_end == std::string_view::npos) return {};
  std::string_view rest = line.substr(step_end + 1);
  return remove_log_stamp(rest) ? std::exchange(line, rest).substr(0, job_end) : std::string_view();
}

// A test that ran twice in one job, as in a step that retries, keeps its last result.
void keep_last_results(std::vector<CiTest>& tests) {
  std::map<std::pair<std::string, std::string>, size_t> last;
  for (size_t i = 0; i < tests.size(); ++i) last[{tests[i].name, tests[i].protocol}] = i;
  std::vector<CiTest> kept;
  for (size_t i = 0; i < tests.size(); ++i) {
    // Suites that the log gives no name are different suites, not retries.
    const bool in_suite = tests[i].suite_size > 0 || !tests[i].suite.empty();
    if (in_suite || last[{tests[i].name, tests[i].protocol}] == i) kept.push_back(tests[i]);
  }
  tests = std::move(kept);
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
  if (loose.has_score() && contains(line, "The command exited with status ")) end_step(true);
}

// A score with no test around it fails if its step does.
void JobLog::Reader::end_step(bool failed) {
  if (loose.has_score()) {
    CiTest& score = scores[loose.protocol()] = loose.result("gsm8k", !failed && !loose.missed_floor());
    score.protocol = loose.protocol();
  }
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
  for (auto& [protocol, score] : scores) tests.push_back(std::move(score));
  keep_last_results(tests);
  return tests;
}

void JobLog::read_line(std::string_view line) {
  const std::string_view job = remove_log_stamp(line) ? std::string_view() : remove_job_prefix(line);
  const bool coloured_as_echo = line.starts_with("\x1b[36;1m");
  if (contains(line, "\x1b")) line = plain_ = strip_escapes(line);
  if (contains(line, kNoBreakSpace)) line = plain_ = replace_all(line, kNoBreakSpace, " ");
  while (line.ends_with(' ')) line.remove_suffix(1);
  if (line.empty()) return;
  auto reader = readers_.find(job);
  if (reader == readers_.end()) {
    if (readers_.size() == 2000) throw InputError("has more than the limit of 2000 jobs");
    reader = readers_.emplace(job, Reader{CheckoutLog(repository_)}).first;
  }
  reader->second.read(line, coloured_as_echo);
}

void JobLog::feed(std::string_view data) {
  digest_.bytes(data);
  if (contains(data, "\r")) {  // What a progress bar overwrites is a line too.
    block_.assign(data);
    for (size_t at = block_.find('\r'); at != std::string::npos; at = block_.find('\r', at))
      block_[at] = '\n';
    data = block_;
  }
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
