#include "workflow/bisect/outside.h"

#include <map>

#include "base/json.h"
#include "base/pattern.h"

namespace evalbisect {
namespace {

using RunFacts = std::map<std::string, std::string>;

void add_facts(RunFacts& facts, const std::string& name, const Json& value) {
  if (value.is_object()) {
    for (const auto& [key, child] : value.items())
      add_facts(facts, name.empty() ? key : name + "." + key, child);
  } else if (!value.is_null()) {
    facts[name] = value.is_string() ? value.get<std::string>() : dump_json(value);
  }
}

// With a stand-in for what every launch is given anew.
std::string without_launch_details(std::string text) {
  static const Pattern own(
      R"(/[^\s"=:]*/(?:trees/\d+/src|jit/[0-9a-f]{16}/cache|scratch[^\s"/]*)|(?:(?i:port)\W{1,4}|\d:)(\d{4,5})\b)");
  for (size_t from = 0; const auto match = own.find(text, from);) {
    const std::string_view detail = match->at(1).empty() ? match->at(0) : match->at(1);
    from = detail.data() - text.data();
    text.replace(from, detail.size(), "...");
  }
  return text;
}

RunFacts facts_of(const Run& run) {
  RunFacts facts;
  add_facts(facts, "", Json(run.surroundings));
  add_facts(facts, "protocol", run.protocol);
  for (const auto& [key, value] : run.recipe.items()) {
    if (key != "source" && key != "description") add_facts(facts, "recipe." + key, value);
  }
  for (const ProcessRecord& process : run.processes) {
    facts[process.role + " command"] = without_launch_details(join(process.argv, " "));
    for (const auto& [name, value] : process.env) {
      const std::string setting = without_launch_details(name + "=" + value.value_or(""));
      if (value) facts[process.role + " env." + name] = setting.substr(setting.find('=') + 1);
    }
  }
  return facts;
}

}  // namespace

std::vector<OutsideChange> outside_changes(const Run& then, const Run& now) {
  std::map<std::string, OutsideChange> both;
  for (const auto& [what, value] : facts_of(then)) both[what].then = value;
  for (const auto& [what, value] : facts_of(now)) both[what].now = value;
  std::vector<OutsideChange> changes;
  for (const auto& [what, change] : both) {
    // A server that never came up has no version to report.
    const bool unknown = what == "engine_version" && change.now.empty();
    if (change.then != change.now && !unknown) changes.push_back({what, change.then, change.now});
  }
  return changes;
}

}  // namespace evalbisect
