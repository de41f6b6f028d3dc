#include "recipe/edit/changes.h"

#include <algorithm>

#include "base/secrets.h"
#include "base/unicode.h"

namespace evalbisect {
namespace {

constexpr size_t kLongestValueShown = 160;

// As an engine would get it: 1 and "1" are the same, and so are "--a=b" and "--a b".
std::string value_text(const Node& node) {
  if (node.is_scalar()) return node.text;
  if (!node.is_list()) return dump_json(nlohmann::json(node.to_json()));  // With its keys sorted.
  Strings words;
  for (const Node& word : node.children) words.push_back(value_text(word));
  return join(words, " ");
}

std::string comparable(const FlatSetting& setting, const std::optional<Node>& value) {
  if (setting.kind == FlatSetting::Kind::kLayout) return !value || value->text == "false" ? "1" : value->text;
  if (!value || !*value) return value ? "\n(unset)" : "\n(absent)";
  std::string text = value->text;
  for (const Node& word : value->children) {
    const size_t equals = is_flag(word.text) ? word.text.find('=') : std::string::npos;
    text += "\n" + (is_flag(word.text) ? canonical_flag(word.text.substr(0, equals)) : word.text);
    if (equals != std::string::npos) text += "\n" + word.text.substr(equals + 1);
  }
  return text;
}

std::optional<Node> value_in(const FlatRecipe& flat, const FlatSetting& wanted) {
  for (const FlatSetting& setting : flat.settings) {
    if (setting.role == wanted.role && setting.names_same(wanted)) return setting.value;
  }
  return std::nullopt;
}

void set_key(Node& map, std::span<const std::string> path, const std::optional<Node>& value) {
  if (path.size() > 1) {
    Node child = map[path[0]];
    set_key(child, path.subspan(1), value);
    map.put(path[0], std::move(child));
  } else if (value) {
    map.put(path[0], *value);
  } else {
    map.erase(path[0]);
  }
}

}  // namespace

RecipeDifferences::RecipeDifferences(FlatRecipe start, FlatRecipe end)
    : start_(std::move(start)), end_(std::move(end)) {
  const Strings modes{start_.rest.at_path("topology.mode").text, end_.rest.at_path("topology.mode").text};
  if (std::ranges::count(modes, "aggregated") > 0) roles_ = {"server"};
  if (std::ranges::count(modes, "1p1d") > 0) roles_.insert(roles_.end(), {"prefill", "decode", "router"});
  compare_keys({}, &start_.rest, &end_.rest);
  for (const FlatSetting& setting : end_.settings) compare_setting(setting);
  for (const FlatSetting& setting : start_.settings) {
    if (!value_in(end_, setting)) compare_setting(setting);
  }
}

void RecipeDifferences::compare_keys(const Strings& path, const Node* from, const Node* to) {
  static const Node empty{.kind = Node::Kind::kMap};
  const Node& before = from != nullptr ? *from : empty;
  const Node& after = to != nullptr ? *to : empty;
  // A model's name and path mean nothing apart, and nor do the parts of a side service.
  const bool is_whole =
      path == Strings{"model"} || (path.size() == 2 && (path[0] == "services" || path[0] == "sources") &&
                                   (from == nullptr || to == nullptr));
  if (before.is_map() && after.is_map() && !is_whole) {
    Strings keys;
    for (const Node* map : {&after, &before}) {
      for (const Node& entry : map->children) {
        if (std::ranges::count(keys, entry.key) == 0) keys.push_back(entry.key);
      }
    }
    for (const std::string& key : keys) {
      Strings deeper = path;
      deeper.push_back(key);
      compare_keys(deeper, before.find(key), after.find(key));
    }
  } else if (value_text(before) != value_text(after)) {
    const auto copy = [](const Node* node) { return node != nullptr ? std::optional(*node) : std::nullopt; };
    changes_.push_back({.path = path, .from = copy(from), .to = copy(to)});
  }
}

void RecipeDifferences::compare_setting(const FlatSetting& setting) {
  Change change{.roles = {setting.role},
                .setting = setting,
                .from = value_in(start_, setting),
                .to = value_in(end_, setting)};
  const std::string from = comparable(setting, change.from);
  const std::string to = comparable(setting, change.to);
  if (from == to || std::ranges::count(roles_, setting.role) == 0) return;
  for (Change& other : changes_) {
    if (other.path.empty() && !setting.is_workers() && setting.role != "router" &&
        other.roles[0] != "router" && other.setting.names_same(setting) &&
        comparable(setting, other.from) == from && comparable(setting, other.to) == to) {
      other.roles.push_back(setting.role);
      return;
    }
  }
  changes_.push_back(std::move(change));
}

std::string RecipeDifferences::scope(const Change& change) const {
  const size_t servers = roles_.size() - std::ranges::count(roles_, "router");
  return change.roles.size() == servers && change.roles[0] != "router" ? "" : join(change.roles, " and ");
}

std::string RecipeDifferences::wording(const Change& change) const {
  using Kind = FlatSetting::Kind;
  const bool is_key = !change.path.empty();
  const Kind kind = change.setting.kind;
  const bool plain = is_key && (change.path[0] == "topology" || change.path.back() == "concurrency");
  const std::string name = !is_key ? change.setting.name
                           : plain ? change.path.back()
                                   : join(change.path, ".");
  const auto text = [&](const Node& value) {
    const Json shown = redact_settings({{is_key || kind == Kind::kEnv ? name : "", value.to_json()}}).front();
    return one_line(value_text(shown == value.to_json() ? value : Node::from_json(shown, {})),
                    kLongestValueShown);
  };
  const auto whole = [&](const Node& value) {
    if (!is_key && kind == Kind::kFlag) return text(value);
    if (!is_key && kind == Kind::kEnv) return value ? name + "=" + text(value) : "unset " + name;
    return name + ": " + text(value);
  };
  if (!change.to) return !is_key && kind == Kind::kLayout ? name + ": 1" : "without " + whole(*change.from);
  const bool says_was = change.from && *change.from && !plain && (is_key || kind != Kind::kLayout);
  return whole(*change.to) + (says_was ? " (was " + text(*change.from) + ")" : "");
}

std::string RecipeDifferences::describe(size_t index) const {
  const Change& change = changes_.at(index);
  return (scope(change).empty() ? "" : scope(change) + ": ") + wording(change);
}

std::string RecipeDifferences::phrase(size_t index) const {
  const Change& change = changes_.at(index);
  std::string text = wording(change);
  if (change.path.empty() && change.setting.kind == FlatSetting::Kind::kLayout) {
    const int64_t size = parse_int(comparable(change.setting, change.to)).value_or(1);
    if (change.setting.is_workers()) return count_of(size, change.roles[0] + " worker");
    text = change.setting.name == "nodes" ? count_of(size, "node") : upper(replace_all(text, ":", ""));
  }
  if (text.starts_with("concurrency: ") || text.starts_with("block_size: "))
    text = replace_all(replace_all(text, ":", ""), "_", " ");
  if (text.starts_with("mode: ")) text = text == "mode: 1p1d" ? "1P1D" : "one aggregated server";
  return text + (scope(change).empty() ? "" : " on " + scope(change));
}

Node RecipeDifferences::apply(const ChangeSet& changes) const {
  FlatRecipe mixed = start_;
  for (const size_t index : changes) {
    const Change& change = changes_.at(index);
    if (!change.path.empty()) set_key(mixed.rest, change.path, change.to);
    for (const std::string& role : change.roles) {
      const auto is_it = [&](const FlatSetting& other) {
        return other.role == role && other.names_same(change.setting);
      };
      auto place = std::ranges::find_if(mixed.settings, is_it);
      if (place != mixed.settings.end()) place = mixed.settings.erase(place);
      if (change.to)
        mixed.settings.insert(place, {role, change.setting.kind, change.setting.name, *change.to});
    }
  }
  return unflatten_recipe(mixed);
}

}  // namespace evalbisect
