#pragma once

#include <string_view>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace evalbisect {

// One command of a paste. Its words are values of a recipe: $NAME has become ${NAME}.
struct PastedCommand {
  Position where;
  Strings words;
  Json env = Json::object();  // What is set for it, there or earlier; null for what is unset.
  std::string image;          // With `runner`, from `docker run`.
  Json runner = Json::object();

  [[noreturn]] void refuse(const std::string& why) const { throw InputError(where, why); }

  // Removes every use of a flag, and gives the value that the program would obey.
  std::optional<std::string> take(const Strings& spellings);

  // Removes every use of a flag with however many values it has, and gives them all; nothing if it is not
  // there.
  std::optional<Strings> take_all(const Strings& spellings);

  // The number of words up to the end of a start such as "vllm serve"; 0 if there is none. Folders do not
  // count.
  size_t find_start(const std::string& start) const;
};

// Reads quotes, continued lines, comments, prompts and variables, and leaves out redirections and whatever
// follows a pipe. Nothing is executed. Throws InputError for what only a shell could work out.
std::vector<PastedCommand> split_pasted_commands(std::string_view text, const PastedCommand& outer = {});

// A reference to the caller's environment in place of a secret's value.
std::string hide_secret(const std::string& name, const std::string& value);

}  // namespace evalbisect
