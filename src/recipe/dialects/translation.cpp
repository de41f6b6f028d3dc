#include "recipe/dialects/translation.h"

#include <fmt/format.h>

#include <map>

#include "base/unicode.h"
#include "recipe/flags.h"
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
    const bool is_pasted_blank = std::string_view(line).substr(at).starts_with(kNoBreakSpace);
    if (quote == 0 && (is_pasted_blank || contains(" \t\r\n", {&c, 1}))) {
      at += is_pasted_blank ? kNoBreakSpace.size() - 1 : 0;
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

Node lift_flag(std::vector<Node>& words, const Strings& spellings, bool has_value) {
  Node lifted;
  for (;;) {
    Strings argv;
    for (const Node& word : words) argv.push_back(word.text);
    const auto use = find_flag(argv, spellings);
    if (!use) return lifted;
    const auto first = words.begin() + static_cast<ptrdiff_t>(use->index);
    if (!lifted) lifted = Node::scalar(has_value ? use->value : "true", first->where);
    const bool two_words = has_value && !use->value.empty() && !contains(first->text, "=");
    words.erase(first, first + (two_words ? 2 : 1));
  }
}

Node caller_variable(const Environment& caller, const std::string& name) {
  const auto found = caller.find(name);
  if (found == caller.end() || found->second.empty()) return {};
  Node value = Node::scalar(found->second, {"the caller's environment"});
  value.key = name;
  return value;
}

void Draft::set(const std::string& path, const Node& value) {
  if (value) recipe_.set(path, literal(value));
}

void Draft::add_flag(const std::string& path, const std::string& flag, const Node& value) {
  if (value) add_words(path, {Node::scalar(flag, value.where), literal(value)});
}

void Draft::add_words(const std::string& path, const std::vector<Node>& words) {
  if (words.empty()) return;
  Node list{
      .kind = Node::Kind::kList, .children = split_flags(recipe_.at_path(path)), .where = words[0].where};
  for (const Node& word : words) list.children.emplace_back(word).key.clear();
  recipe_.set(path, std::move(list));
}

void Draft::add_variables(const std::string& path, const Node& variables) {
  Node env = recipe_.at_path(path);
  if (variables.is_scalar()) {
    for (const Node& word : shell_words(variables)) {
      const size_t equals = word.text.find('=');
      if (equals == std::string::npos)
        variables.fail(fmt::format("'{}' must hold NAME=VALUE words, not '{}'", variables.key, word.text));
      env.put(word.text.substr(0, equals), Node::scalar(word.text.substr(equals + 1), word.where));
    }
  } else {
    for (const Node& entry : variables.entries()) env.put(entry.key, literal(as_python_prints(entry)));
  }
  if (env) recipe_.set(path, std::move(env));
}

std::optional<Node> current_snapshot(Node path) {
  if (!fs::path(path.string()).filename().string().starts_with("models--")) return path;
  const auto revision = try_read_file(fs::path(path.text) / "refs/main");
  if (!revision) return std::nullopt;
  path.text += "/snapshots/" + std::string(trim(*revision));
  return path;
}

Node snapshot_or_caveat(Draft& draft, const Node& path) {
  if (const auto snapshot = current_snapshot(path)) return *snapshot;
  add_caveat(
      draft.recipe(), path.where,
      "the model's path is a Hugging Face cache whose refs/main cannot be read from here, so no snapshot "
      "was chosen; pass --set model.path=PATH");
  return path;
}

Translation::Translation(const Node& source)
    : Draft({.kind = Node::Kind::kMap, .where = source.where}), source_(source) {}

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
    add_caveat(recipe(), value.where, fmt::format("'{}' is not honoured: {}", path, why));
}

void Translation::name_leftovers(const Node& map, const std::string& prefix, const std::string& harmless) {
  for (const Node& entry : map.children) {
    const std::string path = prefix + entry.key;
    if (!entry || (taken_.contains(path) && !contains(entry.key, "."))) continue;
    const auto next = taken_.lower_bound(path + ".");
    if (entry.is_map() && next != taken_.end() && next->starts_with(path + ".")) {
      name_leftovers(entry, path + ".", harmless);
      continue;
    }
    const auto close = nearest(path, {taken_.begin(), taken_.end()});
    const std::string hint = close ? fmt::format("; did you mean '{}'?", *close) : "";
    if (!path.starts_with(harmless)) {
      entry.fail(fmt::format("the key '{}' is unknown and may change what is launched, so it is refused{}",
                             one_line(path, 80), hint));
    }
    add_caveat(recipe(), entry.where,
               fmt::format("'{}' is not honoured: the key is unknown{}", one_line(path, 80), hint));
  }
}

Node Translation::finish(const std::string& harmless) {
  name_leftovers(source_, "", harmless);
  return std::move(recipe());
}

}  // namespace evalbisect
