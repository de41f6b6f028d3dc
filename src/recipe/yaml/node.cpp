#include "recipe/yaml/node.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/clock.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

[[noreturn]] void fail_expecting(const Node& node, const std::string& expected) {
  const std::string found = node.is_map()    ? "a map"
                            : node.is_list() ? "a list"
                                             : "'" + one_line(node.text, 60) + "'";
  node.fail(node.key.empty() ? fmt::format("expected {}, found {}", expected, found)
                             : fmt::format("'{}' must be {}, not {}", node.key, expected, found));
}

Node& child_for(Node& map, std::string_view name, const Position& where) {
  if (map.is_null()) {
    map.kind = Node::Kind::kMap;
    map.where = where;
  }
  if (!map.is_map()) {
    throw InputError(where, fmt::format("cannot set '{}' inside '{}', which is not a map ({})", name, map.key,
                                        map.where.str()));
  }
  const auto found = std::ranges::find(map.children, name, &Node::key);
  return found != map.children.end() ? *found : map.children.emplace_back(Node{.key = std::string(name)});
}

}  // namespace

Node Node::scalar(std::string text, Position where) {
  return {.kind = Kind::kScalar, .text = std::move(text), .quoted = true, .where = std::move(where)};
}

Node Node::from_json(const Json& value, const Position& where) {
  Node node{.where = where};
  if (value.is_structured()) {
    node.kind = value.is_object() ? Kind::kMap : Kind::kList;
    for (const auto& item : value.items()) {
      node.children.push_back(from_json(item.value(), where));
      if (value.is_object()) node.children.back().key = item.key();
    }
  } else if (!value.is_null()) {
    node = scalar(value.is_string() ? value.get<std::string>() : dump_json(value), where);
    node.quoted = value.is_string();
  }
  return node;
}

Json Node::to_json() const {
  if (is_null()) return nullptr;
  if (is_scalar()) {
    // Only what reads back as the same text: 0.90 and 007 stay strings, so that a flag keeps its spelling.
    const auto typed = quoted ? std::nullopt : try_parse_json(text);
    return typed && (typed->is_number() || typed->is_boolean()) && dump_json(*typed) == text ? *typed
                                                                                             : Json(text);
  }
  Json value = is_map() ? Json::object() : Json::array();
  for (const Node& child : children) {
    if (is_map()) {
      value[child.key] = child.to_json();
    } else {
      value.push_back(child.to_json());
    }
  }
  return value;
}

const Node* Node::find(std::string_view name) const {
  const auto found = std::ranges::find(entries(), name, &Node::key);
  return found == children.end() ? nullptr : &*found;
}

const Node& Node::operator[](std::string_view name) const {
  static const Node missing;
  const Node* found = find(name);
  return found == nullptr ? missing : *found;
}

const Node& Node::at_path(std::string_view dotted) const {
  const size_t dot = dotted.find('.');
  const Node& child = (*this)[dotted.substr(0, dot)];
  return dot == std::string_view::npos ? child : child.at_path(dotted.substr(dot + 1));
}

const Node& Node::require(std::string_view name) const {
  const Node& child = (*this)[name];
  if (!child) fail(fmt::format("'{}' is missing{}", name, key.empty() ? "" : " from '" + key + "'"));
  return child;
}

void Node::set(std::string_view dotted, Node value) {
  const size_t dot = dotted.find('.');
  if (dot == std::string_view::npos) {
    put(std::string(dotted), std::move(value));
  } else {
    Node& child = child_for(*this, dotted.substr(0, dot), value.where);
    child.set(dotted.substr(dot + 1), std::move(value));
  }
}

void Node::put(const std::string& name, Node value) {
  value.key = name;
  Node& child = child_for(*this, name, value.where);
  child = std::move(value);
}

void Node::erase(std::string_view name) {
  if (is_map()) std::erase_if(children, [&](const Node& child) { return child.key == name; });
}

void Node::merge(const Node& other) {
  if (!is_map() || !other.is_map()) {
    std::string own_key = std::move(key);
    *this = other;
    key = std::move(own_key);
    return;
  }
  for (const Node& entry : other.children) child_for(*this, entry.key, entry.where).merge(entry);
}

const std::vector<Node>& Node::entries() const {
  if (!is_map() && !is_null()) fail_expecting(*this, "a map of keys and values");
  return children;
}

const std::vector<Node>& Node::items() const {
  if (!is_list() && !is_null()) fail_expecting(*this, "a list");
  return children;
}

void Node::allow_keys(const Strings& known) const {
  for (const Node& entry : entries()) {
    if (std::ranges::find(known, entry.key) != known.end()) continue;
    entry.fail(fmt::format("unknown key '{}'{}{}", one_line(entry.key, 60),
                           key.empty() ? "" : " in '" + key + "'", suggest(entry.key, known)));
  }
}

std::string Node::string(const std::string& fallback) const {
  if (is_null()) return fallback;
  if (!is_scalar()) fail_expecting(*this, "a single value");
  return text;
}

Strings Node::strings() const {
  if (is_scalar()) return {text};
  Strings values;
  for (const Node& item : items()) {
    if (!item) item.fail(fmt::format("'{}' has an empty item", key));
    values.push_back(item.string());
  }
  return values;
}

bool Node::boolean(bool fallback) const {
  if (is_null()) return fallback;
  const std::string word = lower(text);
  if (word == "true" || word == "yes" || word == "on") return true;
  if (word == "false" || word == "no" || word == "off") return false;
  fail_expecting(*this, "true or false");
}

std::optional<int> Node::integer(int least, int most) const {
  if (is_null()) return std::nullopt;
  const auto value = parse_int(text);
  if (!value || *value < least || *value > most) {
    fail_expecting(*this, fmt::format("a whole number from {} to {}", least, most));
  }
  return static_cast<int>(*value);
}

std::optional<double> Node::number(double least, double most) const {
  if (is_null()) return std::nullopt;
  const auto value = parse_double(text);
  if (!value || *value < least || *value > most) {
    fail_expecting(*this, fmt::format("a number from {} to {}", least, most));
  }
  return value;
}

double Node::seconds(double fallback) const {
  if (is_null()) return fallback;
  try {
    return parse_duration(text);
  } catch (const InputError&) {
    fail_expecting(*this, "a length of time above zero, like 90, 45m or 6h");
  }
}

std::string Node::one_of(const Strings& choices, const std::string& fallback) const {
  if (is_null()) return fallback;
  std::string word = lower(string());
  if (std::ranges::find(choices, word) == choices.end()) {
    fail(fmt::format("'{}' cannot be '{}'{}", key, one_line(text, 60), suggest(word, choices)));
  }
  return word;
}

void Node::fail(const std::string& cause) const { throw InputError(where, cause); }

}  // namespace evalbisect
