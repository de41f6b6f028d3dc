#include <algorithm>
#include <set>

#include "base/pattern.h"
#include "ci/logs/test_log.h"

namespace evalbisect {
namespace {

// How the FAILURES section heads a test: "TestK.test_a[x]" for "tests/test_p.py::TestK::test_a[x]".
std::string report_heading(const std::string& id) {
  const size_t file_end = id.find("::");
  return file_end == std::string::npos ? id : replace_all(id.substr(file_end + 2), "::", ".");
}

// Where the id ends in "id - message". A parameter in brackets may hold " - " itself.
size_t summary_id_length(std::string_view text) {
  const size_t dash = text.find(" - ");
  if (text.find('[') > dash) return dash;
  const size_t close = text.find("] - ");
  return close == std::string_view::npos ? close : close + 1;
}

}  // namespace

bool PytestLog::read(std::string_view line, const std::string& script, const TestOutput& so_far) {
  static const Pattern last(R"(^=* ?((?:\d+ [a-z]+(?:, )?)+|no tests ran) in [\d.]+s(?: \([\d:]+\))? ?=*$)");
  const bool may_end = (line[0] == '=' || (line[0] >= '0' && line[0] <= '9')) && contains(line, " in ");
  if (const auto match = may_end ? last.find(line) : std::nullopt) {
    end_session((*match)[1], script, so_far);
    return true;
  }
  if (line.starts_with("==") && contains(line, " test session starts ")) {
    end_session("", script, so_far);
  } else if (!read_report(line) && !read_verbose(line) && !read_progress(line)) {
    if (!running_.empty()) output_.read(line);
    if (!file_.empty()) files_[file_].output.read(line);
  }
  return false;
}

void PytestLog::set_verdict(const std::string& id, std::string_view verdict, const TestOutput& output) {
  if (verdict == "PASSED" || verdict == "XPASS" || verdict == "FAILED" || verdict == "ERROR") {
    named_[id] = output.result(id, verdict == "PASSED" || verdict == "XPASS");
    check_test_count(named_.size());
  }
  running_.clear();
}

bool PytestLog::read_verbose(std::string_view line) {
  static const Pattern id(R"(^(\S{1,500}\.py::[^\s\[]{1,300}(?:\[.{0,500}?\])?)(?: +|$))");
  static const Pattern verdict(
      R"(^(PASSED|FAILED|ERROR|SKIPPED|XFAIL|XPASS|RERUN)(?: \(.*?\))?(?: +\[ *\d+%\])?$)");
  static const Pattern worker(R"(^\[gw\d+\] (?:\[ *\d+%\] )?([A-Z]+) (\S{1,500}\.py::.{1,800}))");
  if (contains(line, ".py::")) {
    if (const auto match = worker.find(line)) {
      set_verdict(std::string((*match)[2]), (*match)[1], {});
      return true;
    }
    if (const auto match = id.find(line)) {
      running_ = (*match)[1];
      file_.clear();
      output_ = {};
      line.remove_prefix((*match)[0].size());
      if (line.empty()) return true;
      output_.read(line);
    }
  }
  const auto match =
      !running_.empty() && contains("PFESXR", line.substr(0, 1)) ? verdict.find(line) : std::nullopt;
  if (match) set_verdict(std::string(running_), (*match)[1], output_);
  return match.has_value();
}

// A file's name and a mark for each test. Marks go on over further lines, and -s puts output between them.
bool PytestLog::read_progress(std::string_view line) {
  static const Pattern start(R"(^((?:\S{0,500}/)?(?:test\w*|\w+_test)\.py) )");
  static const Pattern marks(R"(^([.FEsxX]+)(?: +\[ *\d+%\])?$)");
  if (const auto match = contains(line, ".py ") ? start.find(line) : std::nullopt) {
    file_ = (*match)[1];
    running_.clear();
    check_test_count(files_.size());
    line.remove_prefix((*match)[0].size());
    files_[file_].output.read(line);
  }
  const auto match =
      !file_.empty() && contains(".FEsxX", line.substr(0, 1)) ? marks.find(line) : std::nullopt;
  if (!match) return false;
  for (const char mark : (*match)[1]) {
    files_[file_].passed += mark == '.' || mark == 'X' ? 1 : 0;
    files_[file_].failed += mark == 'F' || mark == 'E' ? 1 : 0;
  }
  return true;
}

bool PytestLog::read_report(std::string_view line) {
  static const Pattern section(
      R"(^=+ (FAILURES|ERRORS|PASSES|warnings summary|short test summary info) =+$)");
  static const Pattern heading(R"(^_+ (?:ERROR at \w+ of |ERROR collecting )?(.{1,800}?) _+$)");
  static const Pattern summary(R"(^(FAILED|ERROR|PASSED) (\S{1,500}\.py(?:$|::| - ).*))");
  if (line.starts_with('=') && section.found_in(line)) {
    reporting_ = true;
    report_ = nullptr;
  } else if (const auto entry = contains("FEP", line.substr(0, 1)) && contains(line, ".py")
                                    ? summary.find(line)
                                    : std::nullopt) {
    const std::string text = replace_all((*entry)[2], " – ", " - ");  // As a word processor sets it.
    const std::string id(text.substr(0, std::min<size_t>(summary_id_length(text), 1500)));
    if ((*entry)[1] != "PASSED") {
      failed_.try_emplace(id, text.substr(std::min(id.size() + 3, text.size()), 1000));
      check_test_count(failed_.size());
    } else if (!named_.contains(id)) {
      set_verdict(id, "PASSED", {});
    }
  } else if (!reporting_) {
    return false;
  } else if (const auto match =
                 line.starts_with('_') && !line.starts_with("_ _ ") ? heading.find(line) : std::nullopt) {
    report_ = &reports_[std::string((*match)[1])];
    check_test_count(reports_.size());
  } else if (report_ != nullptr) {
    report_->read(line);
  }
  return true;
}

CiTest PytestLog::failure_of(const std::string& id) const {
  const auto report = reports_.find(report_heading(id));
  TestOutput output = report == reports_.end() ? TestOutput() : report->second;
  if (const auto message = failed_.find(id); message != failed_.end()) output.read(message->second);
  CiTest test = output.result(id, false);
  if (const auto printed = named_.find(id); printed != named_.end() && !output.has_score()) {
    const auto asserted = test.accuracy;
    test.take_score(printed->second);
    if (asserted) test.accuracy = asserted;
  }
  return test;
}

void PytestLog::end_session(std::string_view summary, const std::string& script, const TestOutput& so_far) {
  static const Pattern counted(R"((\d{1,6}) (passed|xpassed|failed|errors?)\b)");
  const bool names_passes = !named_.empty();
  for (const auto& [id, message] : failed_) {
    if (names_passes) named_[id].passed = false;
  }
  for (const auto& [id, test] : named_) tests_.push_back(test.passed ? test : failure_of(id));

  std::set<std::string> in_suites;
  const auto add_suite = [&](const std::string& name, const std::string& prefix,
                             const FileProgress& progress) {
    const size_t at = tests_.size();
    tests_.push_back(progress.output.suite_result(name, progress.failed == 0));
    for (auto entry = failed_.lower_bound(prefix); entry != failed_.end() && entry->first.starts_with(prefix);
         ++entry) {
      in_suites.insert(entry->first);
      CiTest failure = failure_of(entry->first);
      if (!failure.accuracy && progress.failed == 1 && progress.passed == 0)
        failure.accuracy = tests_[at].accuracy;
      if (tests_.size() == at + 1) tests_[at] = failure;
      tests_[at].settings.clear();  // As in suite_result().
      failure.suite = tests_[at].name = name;
      if (contains(entry->first, "::")) tests_.push_back(std::move(failure));
    }
    tests_[at].suite_size = std::max(progress.passed + progress.failed, 1);
  };
  const bool cut_short = summary.empty();  // The file that was running has passed only so far.
  for (const auto& [file, progress] : files_) {
    const bool known = progress.failed > 0 || (progress.passed > 0 && !(cut_short && file == file_));
    if (known && !names_passes) add_suite(file, file + "::", progress);
  }
  if (!names_passes && files_.empty()) {
    FileProgress whole{.output = so_far};
    for (auto match = counted.find(summary); match;
         match = counted.find(summary, (*match)[2].data() - summary.data())) {
      (contains((*match)[2], "passed") ? whole.passed : whole.failed) +=
          static_cast<int>(*parse_int((*match)[1]));
    }
    if (whole.passed + whole.failed > 0) add_suite(script.empty() ? "pytest" : script, "", whole);
  }
  // The log was cut down to its summary, or a test's output hid the marks.
  for (const auto& [id, message] : failed_) {
    if (names_passes || in_suites.contains(id)) continue;
    tests_.push_back(failure_of(id));
    tests_.back().is_excerpt = files_.empty();
  }
  check_test_count(tests_.size());
  std::vector<CiTest> kept = std::move(tests_);
  *this = {};
  tests_ = std::move(kept);
}

void PytestLog::finish(std::vector<CiTest>& tests) {
  end_session("", "", {});
  std::ranges::move(tests_, std::back_inserter(tests));
}

}  // namespace evalbisect
