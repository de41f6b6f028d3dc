#include "ci/logs/test_output.h"

#include "base/pattern.h"
#include "base/secrets.h"
#include "base/unicode.h"
#include "model/names.h"

// Every line of a log passes through here, so each pattern is guarded by a plain search.
namespace evalbisect {
namespace {

std::optional<double> parse_share(std::string_view text) {
  const auto value = parse_double(text);
  return value && *value >= 0 && *value <= 1 ? value : std::nullopt;
}

}  // namespace

void TestOutput::read(std::string_view line) {
  scores_.read(line);
  read_error(line);
  note_traceback_file(line, files_);
}

void TestOutput::read_error(std::string_view line) {
  static const Pattern exception(R"((?:^|\s)((?:\w+\.)*\w*(?:Error|Exception): .*))");
  static const Pattern floor(R"((\d\.\d+)\)? not greater than|(?:too low:|\| +Measured:) (\d\.\d+))");
  if (!contains(line, "Error: ") && !contains(line, "Exception: ")) return;
  const bool is_assertion = contains(line, "AssertionError: ");
  // The first error is usually the cause, but a failed check says more than what a server logged before it.
  if (!error_.empty() && (!is_assertion || error_.starts_with("AssertionError"))) return;
  const auto match = exception.find(line);
  if (!match) return;
  error_ = one_line(redact_message((*match)[1]), 300);
  if (const auto missed = floor.find(line)) asserted_ = parse_share((*missed)[(*missed)[1].empty() ? 2 : 1]);
}

CiTest TestOutput::result(std::string name, bool passed) const {
  CiTest test{std::move(name), passed};
  if (has_score()) {
    ReportedScore score = scores_.scores().front();
    // The protocol and the count are a part of a bare score's configuration, but not of a test's.
    score.settings.name("tool", std::exchange(score.protocol, {}));
    if (score.questions) score.settings.set("questions", *score.questions);
    test = score.result(test.name);
    test.passed = passed;
  }
  if (!passed) {
    // Any two numbers can be compared, so the check's is an accuracy only where one is known to be about.
    if (asserted_ && (has_score() || names_gsm8k(test.name + error_))) test.accuracy = asserted_;
    test.error = error_;
    test.files = files_;
  }
  return test;
}

CiTest TestOutput::suite_result(std::string name, bool passed) const {
  CiTest test = result(std::move(name), passed);
  if (!passed) test.settings.clear();
  return test;
}

std::vector<CiTest> TestOutput::bare_scores(bool step_failed) const {
  std::vector<CiTest> tests;
  for (const ReportedScore& score : scores_.scores()) {
    CiTest& test = tests.emplace_back(score.result("gsm8k"));
    if (step_failed || asserted_) test.passed = false;
    if (test.passed) continue;
    test.error = error_;
    test.files = files_;
  }
  if (asserted_ && tests.size() == 1) tests[0].accuracy = asserted_;
  return tests;
}

}  // namespace evalbisect
