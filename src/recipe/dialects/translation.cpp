#include "recipe/dialects/translation.h"

#include <fmt/format.h>

#include <map>

#include "base/unicode.h"
#include "recipe/yaml/yaml.h"

namespace evalbisect {

const std::map<std::string, std::string_view>& launcher_files();  // Generated from recipes/dialects/.

const Node& launcher_constants(const std::string& name) {
  static const auto launchers = [] {
    std::map<std::string, Node> parsed;
    for (const auto& [file, text] : launcher_files())
      parsed[fs::path(file).stem()] = parse_yaml(std::string(text), "built-in " + file);
    return parsed;
  }();
  return launchers.at(name);
}

void append_to(Node& recipe, const std::string& path, Node item) {
  Node list{.kind = Node::Kind::kList, .children = recipe.at_path(path).items(), .where = item.where};
  item.key.clear();
  list.children.push_back(std::move(item));
  recipe.set(path, std::move(list));
}

void add_caveat(Node& recipe, const Position& where, const std::string& text) {
  append_to(recipe, "caveats", Node::scalar(where.str() + ": " + text, where));
}

Node literal(const Node& value) {
  Node copy = value;
  copy.text = replace_all(value.string(), "${", "$${");
  return copy;
}

Node as_python_prints(const Node& value) {
  if (!value.is_scalar() || value.quoted) return value;
  const std::string word = lower(value.text);
  const bool is_true = word == "true" || word == "yes" || word == "on";
  if (!is_true && word != "false" && word != "no" && word != "off") return value;
  return Node::scalar(is_true ? "True" : "False", value.where);
}

std::vector<Node> shell_words(const Node& text) {
  const std::string line = text.string();
  std::vector<Node> words;
  bool in_word = false;
  char quote = 0;
  for (size_t at = 0; at < line.size(); ++at) {
    const char c = line[at];
    if (quote == 0 && contains(" \t\r\n", {&c, 1})) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.push_back(Node::scalar("", text.where));
    if (c == '\\' && quote != '\'') {
      if (++at == line.size()) text.fail(fmt::format("'{}' ends in a backslash", text.key));
      if (quote == '"' && line[at] != '"' && line[at] != '\\') words.back().text += c;
      words.back().text += line[at];
    } else if (quote == 0 ? c == '\'' || c == '"' : c == quote) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back().text += c;
    }
  }
  if (quote != 0) text.fail(fmt::format("a quote in '{}' is never closed", text.key));
  for (Node& word : words) word = literal(word);
  return words;
}

Translation::Translation(const Node& source)
    : source_(source), recipe_{.kind = Node::Kind::kMap, .where = source.where} {}

const Node& Translation::take(const std::string& path) {
  taken_.insert(path);
  return source_.at_path(path);
}

const Node& Translation::take_required(const std::string& path) {
  const Node* node = &source_;
  for (const std::string& step : split(path, '.')) node = &node->require(step);
  return take(path);
}

void Translation::decline(const std::string& path, const std::string& why) {
  if (const Node& value = take(path))
    add_caveat(recipe_, value.where, fmt::format("'{}' is not honoured: {}", path, why));
}

void Translation::set(const std::string& path, const Node& value) {
  if (value) recipe_.set(path, literal(value));
}

void Translation::add_flag(const std::string& path, const std::string& flag, const Node& value) {
  if (value) add_words(path, {Node::scalar(flag, value.where), literal(value)});
}

void Translation::add_words(const std::string& path, const std::vector<Node>& words) {
  if (words.empty()) return;
  Node list{.kind = Node::Kind::kList, .children = recipe_.at_path(path).items(), .where = words[0].where};
  for (const Node& word : words) list.children.emplace_back(word).key.clear();
  recipe_.set(path, std::move(list));
}

void Translation::name_leftovers(const Node& map, const std::string& prefix) {
  for (const Node& entry : map.children) {
    const std::string path = prefix + entry.key;
    if (!entry || (taken_.contains(path) && !contains(entry.key, "."))) continue;
    const auto next = taken_.lower_bound(path + ".");
    if (entry.is_map() && next != taken_.end() && next->starts_with(path + ".")) {
      name_leftovers(entry, path + ".");
      continue;
    }
    const auto close = nearest(path, {taken_.begin(), taken_.end()});
    add_caveat(recipe_, entry.where,
               fmt::format("'{}' is not honoured: the key is unknown{}", one_line(path, 80),
                           close ? fmt::format("; did you mean '{}'?", *close) : ""));
  }
}

Node Translation::finish() {
  name_leftovers(source_, "");
  return std::move(recipe_);
}

}  // namespace evalbisect
