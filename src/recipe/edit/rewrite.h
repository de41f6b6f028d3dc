#pragma once

#include <set>
#include <string>
#include <vector>

#include "recipe/yaml/node.h"

// Edits that fit a recorded recipe to this machine.
namespace evalbisect {

// The OLD=NEW pairs of --map.
class PlaceMap {
 public:
  explicit PlaceMap(const Strings& pairs);  // Throws InputError.

  // Replaces each OLD that stands as a whole host or as the start of a path: /data matches /data/m but not
  // /data2 or /x/data. The longest match wins, and what was put in is not mapped again.
  std::string apply(std::string_view text);
  void apply(Node& tree);

  Strings unused() const;

 private:
  std::vector<std::pair<std::string, std::string>> pairs_;
  std::set<std::string> used_;
};

// The variable from which a secret of this name is taken: HF_TOKEN for --hf-token, and OPENAI_API_KEY for an
// API key, since the evaluation needs that too.
std::string secret_variable(std::string_view name);

// Turns each secret that was removed from a stored recipe into a reference to the caller's environment, and
// gives the variables' names.
std::set<std::string> refer_to_secrets(Node& tree);

}  // namespace evalbisect
