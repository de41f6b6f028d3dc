#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace evalbisect {

// The options of one command. It keeps CLI11's large header to a single source file. A name without dashes is
// a positional argument; `value` is the placeholder that --help shows.
class Arguments {
 public:
  using Action = std::function<int()>;

  // Calls `declare` on the top level, parses, and runs the chosen command. Throws InputError.
  static int dispatch(int argc, char** argv, const std::string& description, const std::string& version,
                      const std::function<void(Arguments)>& declare);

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
  Arguments& required();  // Applies to the option declared last.
  Arguments& example(const std::string& text);

  // What the command does; returns the exit code. If a command within it is chosen, that one runs instead.
  void action(Action run);

 private:
  Arguments(CLI::App* app, Action* chosen) : app_(app), chosen_(chosen) {}

  CLI::App* app_;
  Action* chosen_;
};

}  // namespace evalbisect
