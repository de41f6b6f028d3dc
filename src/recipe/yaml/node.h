#pragma once

#include <climits>
#include <cmath>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"

namespace evalbisect {

// A tree of settings in which every value knows where it was written, so that any error can name the line.
// The typed accessors throw InputError. A missing key reads as a null node.
struct Node {
  enum class Kind { kNull, kScalar, kList, kMap };

  Kind kind = Kind::kNull;
  std::string key;  // Within its map.
  std::string text;
  bool quoted = false;  // "1" rather than 1.
  std::vector<Node> children;
  Position where;

  static Node scalar(std::string text, Position where = {});
  static Node from_json(const Json& value, const Position& where);
  Json to_json() const;

  bool is_null() const { return kind == Kind::kNull; }
  bool is_scalar() const { return kind == Kind::kScalar; }
  bool is_list() const { return kind == Kind::kList; }
  bool is_map() const { return kind == Kind::kMap; }
  explicit operator bool() const { return !is_null(); }

  const Node* find(std::string_view name) const;  // Tells a key set to null from a missing one.
  const Node& operator[](std::string_view name) const;
  const Node& at_path(std::string_view dotted) const;
  const Node& require(std::string_view name) const;

  // Replaces the value at a dotted path, creating maps on the way. Changes nothing else.
  void set(std::string_view dotted, Node value);
  void put(const std::string& name, Node value);  // The same for one key, which may hold dots.
  void erase(std::string_view name);

  // Lays `other` over this: maps merge key by key, and anything else is replaced.
  void merge(const Node& other);

  const std::vector<Node>& entries() const;  // Of a map; none for null.
  const std::vector<Node>& items() const;    // Of a list; none for null.

  // Refuses other keys, suggesting the nearest of these.
  void allow_keys(const Strings& known) const;

  std::string string(const std::string& fallback = "") const;
  Strings strings() const;  // A list, or a single value.
  bool boolean(bool fallback = false) const;
  std::optional<int> integer(int least = INT_MIN, int most = INT_MAX) const;
  std::optional<double> number(double least = -HUGE_VAL, double most = HUGE_VAL) const;
  double seconds(double fallback) const;  // A number, or a text like "45m".
  std::string one_of(const Strings& choices, const std::string& fallback = "") const;

  [[noreturn]] void fail(const std::string& cause) const;
};

// A value that ${NAME} is not filled into.
inline Node literal(const std::string& text, const Position& where) {
  return Node::scalar(replace_all(text, "${", "$${"), where);
}

}  // namespace evalbisect
