#include "cli/help.h"

#include <fmt/format.h>

#include "base/wrap.h"

namespace evalbisect {
namespace {

constexpr size_t kHelpWidth = 100;

// "--cell FILTER", or "RECIPES...".
std::string synopsis_of(const OptionInfo& option) {
  if (option.is_positional()) return upper(option.names[0]) + (option.repeats ? "..." : "");
  return join(option.names, ", ") + (option.value.empty() ? "" : " " + option.value);
}

std::string usage_of(const CommandInfo& command, std::string path) {
  for (const OptionInfo& option : command.options) {
    if (option.required) {
      path += " " + synopsis_of(option);
    } else if (option.is_positional()) {
      path += " [" + synopsis_of(option) + "]";
    }
  }
  return path;
}

std::string help_entry(const std::string& name, const std::string& text, size_t column) {
  const std::string indent(column, ' ');
  const std::string start =
      name.size() + 4 > column ? "  " + name + "\n" + indent : fmt::format("  {:{}}", name, column - 2);
  return start + join(wrap_words(text, kHelpWidth - column), "\n" + indent) + "\n";
}

std::string help_on_options(const CommandInfo& command, bool positional) {
  std::string out;
  for (const OptionInfo& option : command.options) {
    if (option.is_positional() != positional) continue;
    out += help_entry(synopsis_of(option),
                      option.help + (option.repeats && !positional ? "; may be repeated" : ""), 28);
  }
  return out.empty() ? "" : (positional ? "\nArguments:\n" : "\nOptions:\n") + out;
}

}  // namespace

std::string help_text(const CommandInfo& command, const std::string& path) {
  Strings usages;
  if (!command.options.empty() || command.commands.empty())
    usages.push_back(usage_of(command, path) + (command.options.empty() ? "" : " [OPTIONS]"));
  if (!command.commands.empty()) usages.push_back(path + " COMMAND [OPTIONS]");
  std::string out =
      fmt::format("{}.\n\nUsage: {}\n", join(wrap_words(command.description, kHelpWidth - 1), "\n"),
                  join(usages, "\n       "));
  if (!command.examples.empty()) {
    out += fmt::format("\nExample{}:\n  {}\n", command.examples.size() > 1 ? "s" : "",
                       join(command.examples, "\n  "));
  }
  std::string task;
  for (const CommandInfo& inner : command.commands) {
    if (inner.description.empty()) continue;
    if (inner.task != task) out += "\n" + inner.task + ":\n";
    task = inner.task;
    out += help_entry(inner.name, inner.description, 14);
  }
  out += help_on_options(command, true) + help_on_options(command, false);
  if (!command.commands.empty())
    out += fmt::format("\n`{} COMMAND --help` shows a command's options and an example.\n", path);
  if (!contains(path, " ")) {
    out +=
        "`evalbisect --version` shows the version.\n\n"
        "Exit codes: 0 a pass, 1 a fault of the engine, 2 bad input, 125 no verdict.\n";
  }
  return out;
}

Json describe_commands(const CommandInfo& command, const std::string& path) {
  Json options = Json::array();
  for (const OptionInfo& option : command.options) {
    options.push_back({{"synopsis", synopsis_of(option)},
                       {"help", option.help},
                       {"key", option.key},
                       {"required", option.required},
                       {"positional", option.is_positional()},
                       {"repeats", option.repeats}});
  }
  Json all = Json::array();
  all.push_back({{"command", path}, {"description", command.description}, {"options", options}});
  for (const CommandInfo& inner : command.commands) {
    if (inner.description.empty()) continue;
    for (const Json& described : describe_commands(inner, path + " " + inner.name)) all.push_back(described);
  }
  return all;
}

}  // namespace evalbisect
