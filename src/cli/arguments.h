#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/command_table.h"

namespace CLI {
class App;
}

namespace evalbisect {

// The options of one command. It keeps CLI11's large header to a single source file. A name without dashes is
// a positional argument; `value` is the placeholder that --help shows.
class Arguments {
 public:
  using Action = std::function<int()>;

  // Calls `declare` on the top level, parses the words after the program's name, and returns what they ask
  // for. Throws InputError.
  static Action parse(const Strings& words, const std::string& description, const std::string& version,
                      const std::function<void(Arguments)>& declare);

  // --help lists the commands that are added to the result under this heading.
  Arguments task(const std::string& heading) const;

  // With no description, the command is internal and --help leaves it out.
  Arguments command(const std::string& name, const std::string& description);

  Arguments& flag(const std::string& name, bool& target, const std::string& help);
  Arguments& option(const std::string& name, const std::string& value, std::string& target,
                    const std::string& help);
  Arguments& option(const std::string& name, const std::string& value, std::vector<std::string>& target,
                    const std::string& help);
  Arguments& option(const std::string& name, const std::string& value, std::optional<int>& target,
                    const std::string& help, int least, int most);
  Arguments& option(const std::string& name, const std::string& value, std::optional<double>& target,
                    const std::string& help, double least, double most);
  Arguments& choice(const std::string& name, const std::vector<std::string>& choices, std::string& target,
                    const std::string& help);
  Arguments& required();                        // Applies to the option declared last.
  Arguments& suggests(const Strings& values);   // For completion; applies to the option declared last.
  Arguments& sets_key(const std::string& key);  // The same: it is a short way to set this key of a recipe.
  Arguments& needs(const std::string& other);   // The same: it is an error without that other option.
  Arguments& example(const std::string& text);

  std::shared_ptr<const CommandInfo> table() const { return table_; }  // Of all commands, once declared.

  // What the command does; returns the exit code. If a command within it is chosen, that one runs instead.
  void action(Action run);

 private:
  Arguments(CLI::App* app, Action* chosen, const std::shared_ptr<CommandInfo>& table)
      : app_(app), chosen_(chosen), table_(table), info_(table.get()), path_(table->name) {}

  Arguments& record(const std::string& name, const std::string& value, const std::string& help);

  CLI::App* app_;
  Action* chosen_;
  std::shared_ptr<CommandInfo> table_;
  CommandInfo* info_;  // This command's part of the table.
  std::string path_, task_ = "Commands";
};

}  // namespace evalbisect
