#include "recipe/plan/script.h"

#include <fmt/format.h>

#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kScriptColumns = 110;

// `shown` is the word without its secrets. One that a variable of the caller's holds becomes that variable.
std::string pasteable(const std::string& word, const std::string& shown) {
  for (const auto& [name, value] : shown == word ? Environment{} : current_environment()) {
    const size_t at = word.find(value);
    if (at == std::string::npos || !is_variable_name(name) || redact_variable(name, value) == value) continue;
    const std::string before = word.substr(0, at);
    const std::string rest = word.substr(at + value.size());
    if (!shown.starts_with(before) || !shown.ends_with(rest)) continue;
    const auto quoted = [](const std::string& text) { return text.empty() ? text : shell_quote(text); };
    return quoted(before) + "\"${" + name + "}\"" + quoted(rest);
  }
  return shell_quote(shown);
}

std::string pasteable_variable(const std::string& name, const std::string& value) {
  return name + "=" + pasteable(value, redact_variable(name, value));
}

// Each flag with its values. A change of origin also starts a new group.
std::vector<Text> flag_groups(const PlannedProcess& process) {
  std::vector<Text> groups;
  const Strings shown = redact_arguments(process.argv());
  for (const Text& argument : process.arguments) {
    const std::string word = pasteable(argument.text, shown[&argument - process.arguments.data()]);
    const bool continues =
        !groups.empty() && !is_flag(argument.text) && groups.back().from.file == argument.from.file;
    if (continues) {
      groups.back().text += " " + word;
    } else {
      groups.push_back({word, argument.from});
    }
  }
  return groups;
}

}  // namespace

std::string shell_command(const PlannedProcess& process) {
  Strings pieces;
  for (const auto& [name, variable] : process.env) {
    if (!variable.value) pieces.push_back((pieces.empty() ? "env -u " : "-u ") + name);
  }
  for (const auto& [name, variable] : process.env) {
    if (variable.value) pieces.push_back(pasteable_variable(name, *variable.value));
  }
  const size_t program = pieces.size();
  for (const Text& group : flag_groups(process)) pieces.push_back(group.text);

  std::string text = pieces[0];
  size_t column = text.size();
  for (size_t i = 1; i < pieces.size(); ++i) {
    const bool wraps = i == program || column + pieces[i].size() > kScriptColumns;
    text += (!wraps ? " " : i <= program ? " \\\n" : " \\\n  ") + pieces[i];
    column = (wraps ? 2 : column + 1) + pieces[i].size();
  }
  return text;
}

std::string explain_command(const PlannedProcess& process) {
  std::vector<Text> rows;
  rows.reserve(process.env.size() + process.arguments.size());
  for (const auto& [name, variable] : process.env) {
    rows.push_back(
        {variable.value ? pasteable_variable(name, *variable.value) : "unset " + name, variable.from});
  }
  std::ranges::copy(flag_groups(process), std::back_inserter(rows));
  std::string text;
  for (const Text& row : rows)
    text += fmt::format("#   {:<56} {}\n", one_line(row.text, 56), one_line(row.from.str(), 400));
  return text;
}

std::string describe_own_image(const PlannedProcess& process, const Plan& plan) {
  if (process.image == plan.image) return "";
  return process.image.empty() ? ", outside the image" : ", in the image " + one_line(process.image, 1000);
}

}  // namespace evalbisect
