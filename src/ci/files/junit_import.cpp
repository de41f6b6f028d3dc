#include <algorithm>
#include <map>

#include "base/secrets.h"
#include "base/unicode.h"
#include "check/results/junit.h"
#include "ci/files/file_import.h"
#include "ci/logs/test_log.h"
#include "model/names.h"

namespace evalbisect {
namespace {

std::string junit_property(pugi::xml_node owner, std::string_view name) {
  for (const pugi::xml_node properties : owner.children()) {
    if (local_name(properties) != "properties") continue;
    for (const pugi::xml_node property : properties.children()) {
      if (junit_attribute(property, "name") == name) return junit_attribute(property, "value");
    }
  }
  return "";
}

// Reports a fault at a node, and reading goes on.
using JunitProblem = std::function<void(pugi::xml_node, const std::string&)>;

std::optional<CiTest> read_junit_case(pugi::xml_node test, const JunitProblem& report) {
  const JunitCase read = read_junit_outcome(test);
  if (read.skipped) return std::nullopt;
  TestOutput output;
  for (const std::string_view text : read.output) {
    for (const std::string& line : split(read.message + "\n" + std::string(text), '\n'))
      output.read(trim(plain_spaces(strip_escapes(line))));
  }
  CiTest result = output.result(read.name, !read.failed);
  if (result.error.empty()) result.error = one_line(redact_message(read.message), 300);
  try {
    if (const auto accuracy = FileImport::parse_accuracy(junit_property(test, "accuracy"), {}))
      result.accuracy = accuracy;
  } catch (const InputError& error) {
    report(test, error.what());
  }
  if (!result.accuracy && !result.unread_score.empty()) report(test, kUnknownScale);
  return result;
}

// A test whose body and teardown both fail is listed twice.
std::vector<CiTest> read_junit_cases(pugi::xml_node suite, const JunitProblem& report) {
  std::map<std::string, CiTest> by_name;
  for (const pugi::xml_node child : suite.children()) {
    const auto test = local_name(child) == "testcase" ? read_junit_case(child, report) : std::nullopt;
    if (!test || test->name.empty()) continue;
    CiTest& kept = by_name.try_emplace(test->name, *test).first->second;
    if (kept.passed) kept = *test;
    check_test_count(by_name.size());
  }
  std::vector<CiTest> tests;
  tests.reserve(by_name.size());
  for (auto& [name, test] : by_name) tests.push_back(std::move(test));
  return tests;
}

}  // namespace

void FileImport::read_junit(const std::string& text, const std::string& file) {
  const pugi::xml_document document = parse_xml(text, file);
  const JobId digest = JobId().bytes(text);
  const pugi::xml_node root = document.document_element();
  const auto report = [&](pugi::xml_node node, const std::string& cause) {
    // Counting lines takes a pass over the text, and only the first hundred problems are shown.
    const int line = importer_.summary().skipped < 100 ? line_at(text, node.offset_debug()) : 0;
    importer_.skip(InputError({file, line}, cause).what());
  };
  int suites = 0;
  for (pugi::xml_node suite = root; !suite.empty(); suite = next_xml_node(suite)) {
    if (!local_name(suite).starts_with("testsuite")) continue;
    CiJob job{.name = fs::path(file).filename(),
              .date = junit_attribute(suite, "timestamp"),
              .tests = read_junit_cases(suite, report)};
    if (job.tests.empty()) continue;
    job.id = JobId(digest).field(std::to_string(++suites)).value();
    const auto property = [&](std::string_view name, const std::string& fallback) {
      for (const pugi::xml_node owner : {suite, root}) {
        if (std::string value = junit_property(owner, name); !value.empty()) return value;
      }
      return fallback;
    };
    const std::string base = property("base", property("commit", ""));
    if (!base.empty()) job.base = importer_.commit_named(base, {file});
    job.runner = property("runner", junit_attribute(suite, "hostname"));
    job.image = property("image", "");
    job.config = property("config", "");
    add_job(std::move(job), file);
  }
  if (suites == 0) throw InputError({file}, "is not a JUnit report with a test that passed or failed");
}

}  // namespace evalbisect
