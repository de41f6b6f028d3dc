#pragma once

#include <string>

#include "base/environment.h"
#include "model/service.h"

namespace evalbisect {

struct Node;

// The values of ${NAME}: evalbisect's own names first, then the caller's environment.
class Variables {
 public:
  explicit Variables(Environment caller) : caller_(std::move(caller)) {}

  void set(const std::string& name, std::string value) { own_[name] = std::move(value); }

  // One of evalbisect's own names that has no value here. `why` ends the error for using it.
  void withhold(const std::string& name, std::string why) { withheld_[name] = std::move(why); }

  // Fills in ${NAME} and ${NAME:-default}; $${ is a literal ${. A value is never expanded again. Throws
  // InputError for an unset name.
  std::string expand(std::string_view text, const Position& where) const;
  std::string expand(const Text& text) const { return expand(text.text, text.from); }
  std::string expand(const Node& node) const;

  // The same for every value in a tree.
  Node expand_all(Node tree) const;

  // A copy in which each of evalbisect's own names stands for itself.
  Variables with_own_names_kept() const;

  const Environment& caller() const { return caller_; }

 private:
  std::string lookup(std::string_view reference, const Position& where) const;

  Environment caller_, own_, withheld_;
};

bool is_variable_name(std::string_view name);

}  // namespace evalbisect
