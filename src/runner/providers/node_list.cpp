#include "runner/providers/node_list.h"

#include <fmt/format.h>

#include "base/pattern.h"

namespace evalbisect {
namespace {

constexpr size_t kMostNodes = 65536;

void expand_node_name(const std::string& name, Strings& names) {
  static const Pattern bracket(R"(^([^\[\]]*)\[(\d+(?:-\d+)?(?:,\d+(?:-\d+)?)*)\](.*)$)");
  const auto match = bracket.find(name);
  if (names.size() > kMostNodes || (!match && name.find_first_of("[]") != std::string::npos))
    throw std::runtime_error(fmt::format("cannot read the list of nodes at '{}'", name));
  if (!match) return names.push_back(name);
  for (const std::string& range : split(match->at(2), ',')) {
    const Strings ends = split(range, '-');
    for (int64_t number = parse_int(ends[0]).value_or(0); number <= parse_int(ends.back()); ++number)
      expand_node_name(fmt::format("{}{:0{}}{}", match->at(1), number, ends[0].size(), match->at(3)), names);
  }
}

}  // namespace

Strings expand_node_list(std::string_view list) {
  static const Pattern item(R"((?:[^,\[\s]|\[[^\]]*\]?)+)");
  Strings names;
  for (const auto& match : item.find_all(list)) expand_node_name(std::string(match[0]), names);
  return names;
}

}  // namespace evalbisect
