#pragma once

#include <set>
#include <string>
#include <vector>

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

// A recipe being made from a foreign file. It keeps track of the keys that were read, so that none is lost in
// silence.
class Translation {
 public:
  explicit Translation(const Node& source);

  // The source's value at a dotted path, which now counts as honoured with all that it holds.
  const Node& take(const std::string& path);
  const Node& take_required(const std::string& path);

  // Says why the source's value, if there is one, is not honoured.
  void decline(const std::string& path, const std::string& why);

  // These do nothing for a null value. Paths are the recipe's.
  void set(const std::string& path, const Node& value);
  void add_flag(const std::string& path, const std::string& flag, const Node& value);

  void add_words(const std::string& path, const std::vector<Node>& words);
  Node& recipe() { return recipe_; }

  // The recipe, with a caveat for every key that was never asked for.
  Node finish();

 private:
  void name_leftovers(const Node& map, const std::string& prefix);

  const Node& source_;
  Node recipe_;
  std::set<std::string> taken_;
};

}  // namespace evalbisect
