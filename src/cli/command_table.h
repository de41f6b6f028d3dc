#pragma once

#include <list>
#include <string>
#include <vector>

#include "base/text.h"

// What the commands declare. --help, shell completion and docs/options.md are all made from it.
namespace evalbisect {

struct OptionInfo {
  Strings names;      // With their dashes. A positional argument has one, without.
  std::string value;  // A placeholder such as FILE; empty for a flag.
  std::string help;
  std::string key;  // The recipe's key, if it is only a short way to set that.
  Strings choices;  // The values, where they are a few.
  bool repeats = false, required = false;

  bool is_positional() const { return !names[0].starts_with('-'); }
};

struct CommandInfo {
  std::string name;
  std::string task;         // The heading under which its parent lists it.
  std::string description;  // Empty for an internal command, which is never shown.
  Strings examples;
  std::vector<OptionInfo> options;
  std::list<CommandInfo> commands;  // A list, since each is pointed to while more are added.
};

}  // namespace evalbisect
