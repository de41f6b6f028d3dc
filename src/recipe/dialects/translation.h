#pragma once

#include <set>
#include <string>
#include <vector>

#include "base/environment.h"
#include "recipe/yaml/node.h"

namespace evalbisect {

// The constants of an upstream launcher, from recipes/dialects/NAME.yaml.
const Node& launcher_constants(const std::string& name);

// Appends to a recipe's list at a dotted path.
void append_to(Node& recipe, const std::string& path, Node item);

// Records something that the recipe's author asked for and will not get.
void add_caveat(Node& recipe, const Position& where, const std::string& text);

// A value that ${NAME} is not filled into, since upstream launchers do not.
Node literal(const Node& value);

// A value as Python prints it after PyYAML has read it: an unquoted `yes` is "True".
Node as_python_prints(const Node& value);

// The words of a string as a POSIX shell cuts them, with nothing expanded. Each is literal().
std::vector<Node> shell_words(const Node& text);

// Takes out every use of a flag, and gives the value of the last. A switch has the value "true".
Node lift_flag(std::vector<Node>& words, const Strings& spellings, bool has_value = true);

// Null if the variable is unset or empty.
Node caller_variable(const Environment& caller, const std::string& name);

// A recipe being written. Paths are dotted.
class Draft {
 public:
  explicit Draft(Node recipe) : recipe_(std::move(recipe)) {}

  // These do nothing for a null value, and make a value literal().
  void set(const std::string& path, const Node& value);
  void add_flag(const std::string& path, const std::string& flag, const Node& value);

  void add_words(const std::string& path, const std::vector<Node>& words);

  // From a map of variables, or a string of NAME=VALUE words.
  void add_variables(const std::string& path, const Node& variables);

  Node& recipe() { return recipe_; }
  const Node& recipe() const { return recipe_; }

 private:
  Node recipe_;
};

// A Hugging Face cache's folder stands for the snapshot that its refs/main names; any other path for itself.
// Nothing if that file cannot be read.
std::optional<Node> current_snapshot(Node path);
Node snapshot_or_caveat(Draft& draft, const Node& path);

// A recipe being made from a foreign file. It keeps track of the keys that were read, so that none is lost in
// silence.
class Translation : public Draft {
 public:
  explicit Translation(const Node& source);

  // The source's value at a dotted path, which now counts as honoured with all that it holds.
  const Node& take(const std::string& path);
  const Node& take_required(const std::string& path);

  // Says why the source's value, if there is one, is not honoured.
  void decline(const std::string& path, const std::string& why);

  // The recipe. A key that was never asked for is a caveat if its path starts with `harmless`, and else
  // refused.
  Node finish(const std::string& harmless);

 private:
  void name_leftovers(const Node& map, const std::string& prefix, const std::string& harmless);

  const Node& source_;
  std::set<std::string> taken_;
};

}  // namespace evalbisect
