#include <algorithm>
#include <map>
#include <pugixml.hpp>

#include "base/secrets.h"
#include "base/unicode.h"
#include "ci/files/file_import.h"
#include "ci/logs/test_log.h"
#include "model/names.h"

namespace evalbisect {
namespace {

std::string_view local_name(pugi::xml_node node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

std::string junit_attribute(pugi::xml_node node, const char* name) {
  return plain_name(node.attribute(name).value());
}

std::string junit_property(pugi::xml_node owner, std::string_view name) {
  for (const pugi::xml_node properties : owner.children()) {
    if (local_name(properties) != "properties") continue;
    for (const pugi::xml_node property : properties.children()) {
      if (junit_attribute(property, "name") == name) return junit_attribute(property, "value");
    }
  }
  return "";
}

// pytest's "tests.test_p.TestK" and "test_a" become "tests/test_p.py::TestK::test_a", as in its logs.
std::string junit_test_name(pugi::xml_node test) {
  const std::string owner = junit_attribute(test, "classname");
  std::string name = junit_attribute(test, "name");
  if (owner.empty()) return name;
  if (junit_attribute(test.parent(), "name") != "pytest" || contains(owner, "/")) return owner + "." + name;
  const Strings parts = split(owner, '.');
  const auto classes = std::find_if(parts.begin() + 1, parts.end(), [](const std::string& part) {
    return !part.empty() && part[0] >= 'A' && part[0] <= 'Z';
  });
  Strings id{join(Strings(parts.begin(), classes), "/") + ".py"};
  id.insert(id.end(), classes, parts.end());
  id.push_back(name);
  return join(id, "::");
}

// Reports a fault at a node, and reading goes on.
using JunitProblem = std::function<void(pugi::xml_node, const std::string&)>;

std::optional<CiTest> read_junit_case(pugi::xml_node test, const JunitProblem& report) {
  TestOutput output;
  std::string message;
  bool failed = false;
  bool skipped = junit_attribute(test, "status") == "notrun";
  for (const pugi::xml_node child : test.children()) {
    const std::string_view kind = local_name(child);
    const bool is_failure = kind == "failure" || kind == "error";
    if (is_failure && !failed) message = trim(child.attribute("message").value());
    failed = failed || is_failure;
    skipped = skipped || kind == "skipped";
    if (!is_failure && kind != "system-out" && kind != "system-err") continue;
    for (const std::string& line : split(message + "\n" + child.text().get(), '\n'))
      output.read(trim(plain_spaces(strip_escapes(line))));
  }
  if (skipped && !failed) return std::nullopt;
  CiTest result = output.result(junit_test_name(test), !failed);
  if (result.error.empty()) result.error = one_line(redact_message(message), 300);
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

// The node after this one in the document. Walking this way takes no stack, however deep it nests.
pugi::xml_node next_xml_node(pugi::xml_node node) {
  if (!node.first_child().empty()) return node.first_child();
  while (!node.empty() && node.next_sibling().empty()) node = node.parent();
  return node.next_sibling();
}

}  // namespace

void FileImport::read_junit(const std::string& text, const std::string& file) {
  pugi::xml_document document;  // It expands no entity that a document declares, and opens no other file.
  const auto parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed)
    throw InputError({file, line_at(text, parsed.offset)}, "broken XML: " + lower(parsed.description()));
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
