#pragma once

#include <pugixml.hpp>
#include <string>
#include <string_view>
#include <vector>

// JUnit's XML, as test runners write it.
namespace evalbisect {

// It expands no entity that a document declares, and opens no other file. Throws InputError.
pugi::xml_document parse_xml(const std::string& text, const std::string& file);

// The node after this one in the document. Walking this way takes no stack, however deep it nests.
pugi::xml_node next_xml_node(pugi::xml_node node);

std::string_view local_name(pugi::xml_node node);
std::string junit_attribute(pugi::xml_node node, const char* name);

struct JunitCase {
  std::string name;  // For pytest, as it takes it on its command line.
  bool failed = false, skipped = false;
  std::string message;                   // Of its first failure.
  std::vector<std::string_view> output;  // Its failures' texts and its streams, within the document.
};

JunitCase read_junit_outcome(pugi::xml_node test);

}  // namespace evalbisect
