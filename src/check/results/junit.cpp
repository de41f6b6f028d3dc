#include "check/results/junit.h"

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "model/names.h"

namespace evalbisect {
namespace {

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

}  // namespace

pugi::xml_document parse_xml(const std::string& text, const std::string& file) {
  pugi::xml_document document;
  const auto parsed =
      document.load_buffer(text.data(), text.size(), pugi::parse_default, pugi::encoding_utf8);
  if (!parsed)
    throw InputError({file, line_at(text, parsed.offset)}, "broken XML: " + lower(parsed.description()));
  return document;
}

pugi::xml_node next_xml_node(pugi::xml_node node) {
  if (!node.first_child().empty()) return node.first_child();
  while (!node.empty() && node.next_sibling().empty()) node = node.parent();
  return node.next_sibling();
}

std::string_view local_name(pugi::xml_node node) {
  const std::string_view name = node.name();
  return name.substr(name.find(':') + 1);
}

std::string junit_attribute(pugi::xml_node node, const char* name) {
  return plain_name(node.attribute(name).value());
}

JunitCase read_junit_outcome(pugi::xml_node test) {
  JunitCase read{.name = junit_test_name(test), .skipped = junit_attribute(test, "status") == "notrun"};
  for (const pugi::xml_node child : test.children()) {
    const std::string_view kind = local_name(child);
    const bool is_failure = kind == "failure" || kind == "error";
    if (is_failure && !read.failed) read.message = trim(child.attribute("message").value());
    read.failed |= is_failure;
    read.skipped |= kind == "skipped";
    if (is_failure || kind == "system-out" || kind == "system-err")
      read.output.emplace_back(child.text().get());
  }
  read.skipped &= !read.failed;
  return read;
}

}  // namespace evalbisect
